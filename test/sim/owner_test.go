package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/task"
)

// owner is one service's hold on one partition, for one epoch. Its fold lags behind the log as the scheduler likes.
type owner struct {
	*world
	log     *log
	service event.Service
	fold
	epoch, since uint64
	head         pack.Head
	owned        context.Context
	fence        context.CancelFunc
	thaw         time.Time
	deaf         bool
	jobs         []*job
	rests        map[slot]rest
}

type slot struct {
	key  event.Key
	name string
}

// rest keeps a job that changed nothing from running again at once.
type rest struct {
	events int
	pause  time.Duration
	until  time.Time
}

// job is a coroutine that hands control back at each I/O point.
type job struct {
	*owner
	slot
	task   *task.Task
	ctx    context.Context
	cancel context.CancelFunc
	until  time.Time
	yield  func(string) bool
	next   func() (string, bool)
	stop   func()
}

// killed unwinds a job whose process has died.
type killed struct{}

func (w *world) takeOver(l *log, service event.Service) {
	o := &owner{world: w, log: l, service: service, fold: w.recoverFold(l), rests: map[slot]rest{}}
	o.owned, o.fence = context.WithCancel(context.Background())
	o.head, o.epoch = o.chain[service], o.chain[service].Epoch+1
	o.head.Seq = l.last[service]
	w.store(o, nil)
	o.read()
	o.since = o.head.Seq
	w.owners = append(w.owners, o)
}

func (o *owner) die() {
	o.fence()
	for _, j := range o.jobs {
		j.stop()
	}
	o.jobs = nil
}

// read folds the next pack. As on the bus, another owner's pack fences this one, and a stop ends its task's contexts.
func (o *owner) read() {
	commit := o.advance(&o.fold, o.log, func(*event.Event) {})
	if commit.Service == o.service && commit.Epoch != o.epoch && o.sabotage != noFencing {
		o.fence()
	}
	for _, j := range o.jobs {
		if t := o.state.Tasks[j.key]; j.task != nil && j.task.Stop == nil && (t == nil || t.Stop != nil) {
			j.cancel()
		}
	}
}

func (o *owner) offer(a *agenda) {
	if o.thaw.After(o.now) {
		a.wakeAt(o.thaw)
		return
	}
	serving := o.owned.Err() == nil
	if serving && o.seq < uint64(len(o.log.commits)) && (!o.deaf || len(o.jobs) == 0) {
		a.at(o.now, o.read)
	}
	for _, j := range o.jobs {
		a.at(j.until, j.resume)
	}
	for _, r := range o.Tasks {
		t := o.state.Tasks[r.key()]
		if t == nil || !serving {
			continue
		}
		names, wake := o.owed(t)
		a.wakeAt(wake)
		for _, name := range names {
			if s := (slot{t.Key(), name}); !o.busy(s) {
				var until time.Time
				if rest := o.rests[s]; rest.events == t.Events {
					until = rest.until
				}
				a.at(until, func() { o.start(s, (*job).work) })
			}
		}
	}
}

func (o *owner) busy(s slot) bool {
	return slices.ContainsFunc(o.jobs, func(j *job) bool { return j.slot == s })
}

func (o *owner) start(s slot, do func(*job) error) {
	j := &job{owner: o, slot: s, task: o.Current(s.key)}
	j.ctx, j.cancel = context.WithCancel(o.owned)
	j.next, j.stop = iter.Pull(func(yield func(string) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				panic(r)
			}
		}()
		j.yield = yield
		err := do(j)
		if _, later := errors.AsType[bus.Later](err); err != nil && !later && j.ctx.Err() == nil && !errors.Is(err, bus.ErrConflict) && !errors.Is(err, errNoReply) {
			panic(err)
		}
	})
	o.jobs = append(o.jobs, j)
	j.resume()
}

func (j *job) resume() {
	if point, more := j.next(); more {
		j.pass(j.owner, point)
		return
	}
	j.cancel()
	j.jobs = slices.DeleteFunc(j.jobs, func(other *job) bool { return other == j })
	if j.task != nil {
		pause := 200 * time.Millisecond
		if last := j.rests[j.slot]; last.events == j.task.Events {
			pause = min(2*last.pause, time.Hour)
		}
		j.rests[j.slot] = rest{j.task.Events, pause, j.now.Add(pause)}
	}
}

// point lets anything else happen first, this job's death included.
func (j *job) point(name string) {
	if !j.yield(name) {
		panic(killed{})
	}
}

func (j *job) sleep(d time.Duration, name string) {
	j.until = j.now.Add(d)
	j.point(name)
}

// Append has the contract of bus.Shard's.
func (j *job) Append(events ...*event.Event) error {
	if len(events) == 0 {
		return nil
	}
	j.point("before appending " + string(events[0].Type))
	if j.owned.Err() != nil || !j.store(j.owner, j.sabotage.inAppend(events)) {
		j.fence()
		return bus.ErrFenced
	}
	stored := j.head.Seq
	j.point("after appending " + string(events[0].Type))
	for j.seq < stored {
		j.read()
	}
	for _, e := range events {
		j.acked = append(j.acked, e.ID)
	}
	return nil
}

func (o *owner) Partition() int            { return o.log.partition }
func (o *owner) Inherited(seq uint64) bool { return seq < o.since }
func (o *owner) Sole() bool                { return o.sole || o.sabotage == trustsAFrozenSender }
func (o *owner) Owned() context.Context    { return o.owned }

func (o *owner) Current(key event.Key) *task.Task {
	if t := o.state.Tasks[key]; t != nil {
		return t.Clone()
	}
	return nil
}

func (j *job) Persist(ctx context.Context, _ string, try func() error) error {
	for {
		if err := try(); err == nil || ctx.Err() != nil {
			return err
		}
	}
}

func (j *job) Closed(_ context.Context, who bus.Claimant) (bool, error) {
	j.point("asking after a claim")
	o := j.world.owner(j.logs[who.Partition], event.Executor)
	t := o.state.Tasks[who.Key]
	return o.seq >= who.Allowed && (t == nil || t.Action(who.Action) == nil), nil
}
