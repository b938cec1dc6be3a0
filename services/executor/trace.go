package executor

import (
	"context"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/task"
)

const traceJob = "trace"

type traces struct{}

func newTraces(*bus.Conn) *traces                         { return &traces{} }
func (*traces) close()                                    {}
func (*traces) owed(_ *task.Task, jobs []string) []string { return jobs }
func (*traces) write(context.Context, bus.Job) error      { return nil }
