package invocation

import "time"

const runnerIdleMax = time.Second

// runners hands work to an idle goroutine if there is one. A new goroutine must first grow its stack to the
// depth of a call, which was 7% of the gateway's time.
type runners chan func()

func (r runners) run(work func()) {
	select {
	case r <- work:
	default:
		go r.serve(work)
	}
}

func (r runners) serve(work func()) {
	for idle := time.NewTimer(runnerIdleMax); ; {
		work()
		idle.Reset(runnerIdleMax)
		select {
		case work = <-r:
		case <-idle.C:
			return
		}
	}
}
