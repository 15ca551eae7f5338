package process

import (
	"os"
	"os/exec"
	"testing"
)

func TestEnded(t *testing.T) {
	child := exec.Command("sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	id := ID{child.Process.Pid, stat(child.Process.Pid).Starttime, stat(1).Starttime}
	inContainer, outside, successor := id, id, id
	inContainer.PID, inContainer.InitStarted = 1, id.InitStarted+1
	outside.InitStarted, successor.Started = id.InitStarted-1, id.Started-1
	if id.Ended() || inContainer.Ended() || !successor.Ended() || (ID{}).Ended() {
		t.Error("a running process has ended, or one whose number it has taken has not")
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if !id.Ended() || id.InitStarted > 0 && outside.Ended() {
		t.Error("a killed process has not ended, or one that cannot be seen has")
	}
}

func TestAncestor(t *testing.T) {
	if parent := stat(os.Getppid()); Ancestor(parent.Comm).PID != parent.PID || Ancestor("no such program") != (ID{}) {
		t.Errorf("got %+v for %+v", Ancestor(parent.Comm), parent)
	}
}
