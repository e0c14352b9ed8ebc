package job

import (
	"testing"
	"time"
)

func TestOnlyAStartTimeoutThatTheJobHasSetRunsInAQueue(t *testing.T) {
	j := Job{StartTimeout: time.Minute, Deadline: time.Second, Created: time.Unix(1000, 0)}
	j.SetQueued(true)
	j.ReadAt = j.Created.Add(time.Hour)
	if stop := j.Stop(); stop == nil || stop.Reason != StartTimeout {
		t.Errorf("with its own timeout: got %v", stop)
	}
	j.QueueIsUntimed = true
	if stop := j.Stop(); stop != nil {
		t.Errorf("in the queue: got %v", stop)
	}
	j.SetQueued(false)
	for after, ends := range map[time.Duration]bool{30 * time.Second: false, 2 * time.Minute: true} {
		j.ReadAt = j.Admitted.Add(after)
		if stop := j.Stop(); (stop != nil) != ends {
			t.Errorf("%s after its admission: got %v", after, stop)
		}
	}
}
