package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// smallDisk mounts a file system of its own, with a little more room than Rein keeps in reserve.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=320m", "tmpfs", dir).CombinedOutput(); err != nil {
		t.Skipf("skipped: this user may not mount a tmpfs: %v: %s", err, out)
	}
	t.Cleanup(func() { reintest.Must(t, exec.Command("umount", "-l", dir).Run()) })
	return dir
}

// fill writes up to a number of MiB, as another program would, and returns what frees them.
func fill(t *testing.T, dir string, mib int) (free func()) {
	f, err := os.CreateTemp(dir, "filler")
	reintest.Must(t, err)
	for block := make([]byte, 1<<20); mib > 0 && err == nil; mib-- {
		_, err = f.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		reintest.Must(t, err)
	}
	reintest.Must(t, f.Close())
	return func() { reintest.Must(t, os.Remove(f.Name())) }
}

// untilRefused submits refunds until one is refused for want of room, and returns the ids of those that were taken.
func untilRefused(t *testing.T, alice *reintest.Client, batch, padding, reason string) (ids []string) {
	t.Helper()
	reintest.Eventually(t, "a task is refused for want of room", func() bool {
		ask := reintest.Refund(fmt.Sprint("alice.", batch, len(ids)), 10)
		ask.ID, ask.Input = fmt.Sprint(batch, len(ids)), ask.Input+padding
		_, err := alice.Submit(t.Context(), ask)
		if err == nil {
			ids = append(ids, ask.ID)
		} else if !api.StorageFull.Has(err) || !strings.Contains(err.Error(), reason) {
			t.Fatalf("the refusal is not clear: %v", err)
		}
		return err != nil
	})
	return ids
}

// untilTaken submits a refund until there is room for it.
func untilTaken(t *testing.T, alice *reintest.Client) string {
	t.Helper()
	ask := reintest.Refund("alice.again", 10)
	ask.ID = "again"
	reintest.Eventually(t, "tasks are taken again", func() bool { _, err := alice.Submit(t.Context(), ask); return err == nil })
	return ask.ID
}

func TestANearlyFullDiskRefusesNewTasksAndFinishesOpenOnes(t *testing.T) {
	disk := smallDisk(t)
	counter, shop := newCounter(t)
	alice := up(t, shop, filepath.Join(disk, "data")).Client("acme", "alice")
	ids := begin(alice, "open", 10)
	free := fill(t, disk, 100)
	ids = append(ids, untilRefused(t, alice, "late", "", "The disk is full")...)
	counter.open()
	complete(alice, ids...)
	free()
	complete(alice, untilTaken(t, alice))
	paidOnce(t, shop, len(ids)+1)
}

func TestADiskFilledToTheLastByteLosesNothing(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprint("killed meanwhile: ", killed), func(t *testing.T) {
			disk := smallDisk(t)
			counter, shop := newCounter(t)
			s := up(t, shop, filepath.Join(disk, "data"))
			alice := s.Client("acme", "alice")
			ids := begin(alice, "open", 40)
			counter.await(t, len(ids))
			free := fill(t, disk, 320)
			counter.open()
			reintest.Eventually(t, "a write fails", func() bool { return strings.Contains(s.Output(), "no space left") })
			reintest.Eventually(t, "a task is refused clearly", func() bool {
				_, err := alice.Submit(t.Context(), reintest.Refund("alice.refused", 10))
				return api.StorageFull.Has(err)
			})
			if killed {
				s.Kill()
			}
			if free(); killed {
				s.Start()
			}
			ids = append(ids, untilTaken(t, alice))
			complete(alice, ids...)
			paidOnce(t, shop, len(ids))
			s.AwaitAudit()
			if rows := s.Query("SELECT task_id FROM rein.tasks WHERE status = 'completed'"); len(rows) != len(ids) {
				t.Errorf("ClickHouse has %d completed tasks, want %d", len(rows), len(ids))
			}
		})
	}
}

func TestAFullLogRefusesNewTasksUntilClickHouseHasTakenIt(t *testing.T) {
	shop := reintest.NewShop(t, nil)
	opts := refunds(t, shop, 1)
	opts.Audit, opts.Partitions, opts.Args = true, 16, map[event.Service][]string{event.Gatekeeper: {"--max-log-bytes", "2MiB"}}
	c := reintest.StartCluster(t, opts)
	alice := c.Admin().Grant("acme", "alice")
	c.ClickHouse.Crash()
	ids := untilRefused(t, alice, "a", strings.Repeat(" please", 3000), "--max-log-bytes")
	complete(alice, ids...)
	c.ClickHouse.Recover()
	ids = append(ids, untilTaken(t, alice))
	complete(alice, ids...)
	paidOnce(t, shop, len(ids))
	// Events that have left the log come from ClickHouse.
	for _, id := range ids {
		if trail := c.Admin().Trail(id); trail[0].Type != event.TaskAdmitted || trail[len(trail)-1].Type != event.TaskFinished {
			t.Errorf("the trail of %s runs from %s to %s", id, trail[0].Type, trail[len(trail)-1].Type)
		}
	}
}
