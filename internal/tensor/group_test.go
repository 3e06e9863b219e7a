package tensor

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sugarme/gotch/libtch"

	"github.com/fovea-vlm/fovea/internal/cluster"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

var (
	ranksOnCPU = flag.Bool("ranks.cpu", false, "keep the ranks off the GPUs")
	fault      = flag.String("ranks.fault", "", "what goes wrong in TestRankWithAFault")
	faultyRank = flag.Int("ranks.faulty", 0, "where it goes wrong")
)

// report starts the lines that ranks print for the test that launched them.
const report = "report: "

// launch runs a test in several processes until a number of them have reported, or all have ended.
func launch(t *testing.T, ranks, reporters int, args ...string) (reports []string) {
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(cluster.Launch(ctx, ranks, args, writer, writer)) }()
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		t.Log(lines.Text())
		if _, text, found := strings.Cut(lines.Text(), report); found {
			if reports = append(reports, text); len(reports) == reporters {
				stop()
			}
		}
	}
	if len(reports) != reporters {
		t.Fatalf("%d of %d ranks reported", len(reports), reporters)
	}
	return reports
}

// noise returns values whose sum depends on the order of its terms.
func noise(rank, count int) []float32 {
	random, values := rand.New(rand.NewPCG(1, uint64(rank))), make([]float32, count)
	for i := range values {
		values[i] = random.Float32() - 0.5
	}
	return values
}

// TestGroupCollectives is one rank on the best device, or else a rank of the job that a launcher started it in.
func TestGroupCollectives(t *testing.T) {
	place, name := testkit.Must(cluster.FromEnvironment()), "auto"
	if *ranksOnCPU || libtch.AtcCudaDeviceCount() == 0 {
		name = "cpu"
	} else if place.Size > 1 {
		name = fmt.Sprint("cuda:", place.LocalRank)
	}
	d := testkit.Must(Open(name))
	defer d.Close()
	g := testkit.Must(d.Join(t.Context(), place, time.Minute))
	t.Logf("rank %d of %d on %v", place.Rank, place.Size, d)

	bits := sha256.New()
	for _, dtype := range []DType{Float32, Float64} {
		for _, part := range []int{1, 300_007} {
			count, start := part*place.Size, part*place.Rank
			sum, gathered := make([]float32, count), []float32{}
			for rank := range place.Size {
				values := noise(rank, count)
				for i, value := range values {
					sum[i] += value
				}
				gathered = append(gathered, values[rank*part:][:part]...)
			}
			testkit.Check(d.Run(func() {
				own := func() Tensor { return d.Load(StoreFloats(noise(place.Rank, count), count), dtype) }
				whole := own()
				g.Sum(whole)
				testkit.Near(t, "Sum", whole.Floats(), sum, 1e-6)
				bits.Write(whole.Store().Data)

				whole, shard := own(), d.Zeros(dtype, part)
				g.SumScatter(shard, whole.Reshape(1, count))
				testkit.Near(t, "SumScatter", shard.Floats(), sum[start:][:part], 1e-6)
				testkit.Near(t, "SumScatter's input", whole.Floats(), noise(place.Rank, count), 0)
				g.Gather(whole, shard)
				testkit.Near(t, "Gather", whole.Floats(), sum, 1e-6)
				bits.Write(whole.Store().Data)

				whole = own()
				g.SumScatter(whole.Narrow(0, start, part), whole)
				testkit.Near(t, "SumScatter in place", whole.Floats()[start:][:part], sum[start:][:part], 1e-6)
				whole = own().Leaf(d.Zeros(dtype, count))
				g.Gather(whole, whole.Narrow(0, start, part))
				testkit.Near(t, "Gather in place", whole.Floats(), gathered, 0)
			}))
		}
	}
	testkit.Mentions(t, d.Run(func() { g.Gather(d.Zeros(Float32, 2*place.Size+1), d.Zeros(Float32, 2)) }), "do not make")
	testkit.Mentions(t, d.Run(func() { g.Sum(d.Zeros(Float32, 2, 3).Transpose(0, 1)) }), "contiguous")
	g.Close()
	if place.Size > 1 && !t.Failed() {
		fmt.Printf("%s%x\n", report, bits.Sum(nil))
	}
}

// Without a GPU, this is as far as NCCL can be followed: into its constructor, if libtorch has it.
func TestGroupSaysWhyNCCLCannotStart(t *testing.T) {
	if libtch.AtcCudaDeviceCount() > 0 {
		t.Skip("there is a GPU")
	}
	want := "built without NCCL"
	if maps := testkit.Must(os.ReadFile("/proc/self/maps")); bytes.Contains(maps, []byte("libnccl")) {
		want = "ProcessGroupNCCL is only supported with GPUs"
	}
	_, err := (&Device{index: 0}).Join(t.Context(), cluster.Alone, time.Minute)
	t.Log(err)
	testkit.Mentions(t, err, want)
}

func TestRanksGetTheSameBitsInEveryRun(t *testing.T) {
	for _, ranks := range []int{2, 3} {
		run := func() []string { return launch(t, ranks, ranks, "-test.run=^TestGroupCollectives$", "-ranks.cpu") }
		if digests := slices.Compact(append(run(), run()...)); len(digests) != 1 {
			t.Errorf("%d ranks got different results: %q", ranks, digests)
		}
	}
}

// TestRankWithAFault is a rank of TestTheRankAtFaultIsNamed.
func TestRankWithAFault(t *testing.T) {
	if *fault == "" {
		t.Skip("runs only as a rank")
	}
	place, d := testkit.Must(cluster.FromEnvironment()), openCPU(t)
	suffers := func(name string) bool { return place.Rank == *faultyRank && *fault == name }
	if suffers("is absent") {
		time.Sleep(time.Hour)
	}
	g, err := d.Join(t.Context(), place, 6*time.Second)
	if err == nil {
		sum := func() { g.Sum(d.Zeros(Float32, 1<<20)) }
		testkit.Check(d.Run(sum))
		switch {
		case suffers("dies"):
			syscall.Exit(0) // with a status that keeps the launcher out of it
		case suffers("freezes"):
			testkit.Check(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
			time.Sleep(time.Hour)
		case suffers("is late"):
			time.Sleep(time.Hour)
		case suffers("leaves"):
			g.Close()
			return
		}
		began, spent := time.Now(), processorTime()
		err = d.Run(sum)
		// Only these keep the sum waiting. Once one has failed, Gloo may spin on data that it no longer wants, until the rank ends.
		waits := *fault == "is late" || *fault == "freezes"
		if waited, busy := time.Since(began), processorTime()-spent; waits && busy > waited/4 {
			t.Fatalf("a wait of %v kept a core busy for %v", waited, busy)
		}
		testkit.Mentions(t, d.Run(sum), err.Error())
		g.Close()
	}
	if errors.Is(err, ErrRankLost) && !t.Failed() {
		fmt.Println(report + err.Error())
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	testkit.Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestTheRankAtFaultIsNamed(t *testing.T) {
	for _, c := range []struct {
		ranks, faulty int
		fault, want   string
	}{
		{3, 1, "dies", "rank 1 died"},
		{3, 0, "dies", "rank 0 died"},
		{3, 2, "freezes", "rank 2 froze"},
		{2, 0, "freezes", "rank 0 froze"},
		{3, 1, "is late", "rank 1, though alive"},
		{2, 0, "leaves", "rank 0 left"},
		{3, 2, "is absent", "rank 2 did not join"},
		{2, 0, "is absent", "rank 0 did not join"},
	} {
		t.Run(fmt.Sprintf("rank %d of %d %s", c.faulty, c.ranks, c.fault), func(t *testing.T) {
			t.Parallel()
			reports := launch(t, c.ranks, c.ranks-1,
				"-test.run=^TestRankWithAFault$", "-ranks.fault", c.fault, fmt.Sprint("-ranks.faulty=", c.faulty))
			for _, text := range reports {
				if !strings.Contains(text, c.want) || len(regexp.MustCompile(`rank \d`).FindAllString(text, -1)) != 1 {
					t.Errorf("got %q, want %q and no other rank", text, c.want)
				}
			}
		})
	}
}

// BenchmarkSmallSum is for a launcher to run, with a fixed count such as -test.benchtime 2000x.
func BenchmarkSmallSum(b *testing.B) {
	d := testkit.Must(Open("cpu"))
	defer d.Close()
	g := testkit.Must(d.Join(b.Context(), testkit.Must(cluster.FromEnvironment()), time.Minute))
	defer g.Close()
	testkit.Check(d.Run(func() {
		for zeros := d.Zeros(Float64, 4); b.Loop(); {
			g.Sum(zeros)
		}
	}))
}
