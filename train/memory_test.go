package train

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func residentBytes() int {
	debug.FreeOSMemory()
	var size, resident int
	testkit.Must(fmt.Sscan(string(testkit.Must(os.ReadFile("/proc/self/statm"))), &size, &resident))
	return resident * os.Getpagesize()
}

func TestMemoryIsFlatOver500Steps(t *testing.T) {
	tr := started(t, referenceRun(t, "smolvlm"))
	runTo := func(step int) (live, resident int) {
		tr.Steps = step
		testkit.Check(tr.train(t.Context()))
		return tr.model.Device.Live(), residentBytes()
	}
	liveBefore, before := runTo(50)
	liveAfter, after := runTo(550)
	if liveAfter != liveBefore || after > before+4<<20 {
		t.Errorf("live tensors went from %d to %d, and resident bytes from %d to %d", liveBefore, liveAfter, before, after)
	}
}
