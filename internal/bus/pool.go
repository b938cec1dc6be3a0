package bus

import (
	"sync"
	"time"
)

// pool runs a bounded number of jobs at once. When it is full, tenants take turns,
// so that one tenant's backlog delays another's job by no more than a turn.
type pool struct {
	limit int

	mu      sync.Mutex
	running int
	waiting map[string][]func()
	turns   []string
	// resting goroutines are used again, which saves growing a new stack for each job.
	resting []chan func()
	sweep   *time.Timer
}

func newPool(limit int) *pool { return &pool{limit: limit, waiting: map[string][]func(){}} }

// run never blocks.
func (p *pool) run(tenant string, job func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == p.limit {
		if len(p.waiting[tenant]) == 0 {
			p.turns = append(p.turns, tenant)
		}
		p.waiting[tenant] = append(p.waiting[tenant], job)
		return
	}
	p.running++
	if n := len(p.resting); n > 0 {
		p.resting[n-1] <- job
		p.resting = p.resting[:n-1]
		return
	}
	go p.work(job)
}

func (p *pool) work(job func()) {
	wake := make(chan func(), 1)
	for job != nil {
		job()
		if job = p.next(wake); job == nil {
			job = <-wake
		}
	}
}

// next returns the job whose turn it is. If none waits, the caller rests until wake gives it one, or nil to end.
func (p *pool) next(wake chan func()) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.turns) == 0 {
		p.running--
		p.resting = append(p.resting, wake)
		if p.sweep == nil {
			p.sweep = time.AfterFunc(5*time.Second, p.dismiss)
		}
		return nil
	}
	tenant := p.turns[0]
	queue := p.waiting[tenant]
	job := queue[0]
	queue[0] = nil
	if p.turns = p.turns[1:]; len(queue) == 1 {
		delete(p.waiting, tenant)
	} else {
		p.waiting[tenant], p.turns = queue[1:], append(p.turns, tenant)
	}
	return job
}

func (p *pool) dismiss() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, wake := range p.resting {
		close(wake)
	}
	p.resting, p.sweep = nil, nil
}
