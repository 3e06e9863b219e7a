// Load checks that a running fovea serve gives each of many clients the answer that it would get alone,
// amid malformed and oversized requests, and prints the throughput and the server's memory.
//
//	fovea serve --model HuggingFaceTB/SmolVLM-256M-Instruct --one-tile --dtype float32 &
//	go run ./scripts/load -images photos
//
// Serve in float32: in 16 bits, the rounding of a batch can change a close choice of token.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

type options struct {
	url, images, models                         string
	clients, requests, photos, tokens, bodySize int
	badShare                                    float64
}

func main() {
	var o options
	flag.StringVar(&o.url, "url", "http://127.0.0.1:8000", "the server, whose key, if it has one, is $FOVEA_API_KEY")
	flag.StringVar(&o.images, "images", "", "a `folder` of JPEG or PNG images")
	flag.StringVar(&o.models, "models", "base", "the `names` to ask, with commas between")
	flag.IntVar(&o.clients, "clients", 16, "the requests that are sent at once")
	flag.IntVar(&o.requests, "requests", 2000, "the requests that they send in all")
	flag.IntVar(&o.photos, "photos", 4, "the most images to ask about")
	flag.IntVar(&o.tokens, "tokens", 12, "the most tokens in an answer")
	flag.IntVar(&o.bodySize, "limit-body", 32<<20, "the server's limit, in `bytes`")
	flag.Float64Var(&o.badShare, "bad", 0.2, "the share of requests that must be refused")
	flag.Parse()
	log.SetFlags(0)
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	if o.images == "" || min(o.clients, o.requests, o.photos, o.tokens, o.bodySize) < 1 {
		return errors.New("give --images, and counts of at least 1; see --help")
	}
	images, err := readImages(o.images, o.photos)
	if err != nil {
		return err
	}
	s := server{strings.TrimSuffix(strings.TrimSuffix(o.url, "/"), "/v1"), os.Getenv("FOVEA_API_KEY")}
	valid, bad := validRequests(strings.Split(o.models, ","), images, o.tokens), badRequests(images[0], o.bodySize)
	random := rand.New(rand.NewPCG(1, 0))
	random.Shuffle(len(valid), func(i, j int) { valid[i], valid[j] = valid[j], valid[i] })

	// The first round takes the answers and fills the server's caches, so that the timed ones start alike.
	for i, r := range valid {
		if valid[i].want, err = s.ask(r, false); err != nil || valid[i].want.status != 200 {
			return fmt.Errorf("%s: %w", r.name, cmp.Or(err, errors.New(valid[i].want.refusal)))
		}
	}
	alone, err := s.round(valid, 1)
	if err != nil {
		return err
	}
	fmt.Printf("1 client: %v\n", alone)

	mixed := make([]request, o.requests)
	for i := range mixed {
		if mixed[i] = valid[random.IntN(len(valid))]; random.Float64() < o.badShare {
			mixed[i] = bad[random.IntN(len(bad))]
		}
	}
	loaded, err := s.round(mixed, o.clients)
	if err != nil {
		return err
	}
	fmt.Printf("%d clients: %v\n", o.clients, loaded)
	fmt.Printf("Throughput: %.2f times one client's\n", loaded.tokenRate()/alone.tokenRate())
	fmt.Printf("Resident MB, from the start to the end: %v\n", loaded.megabytes)
	if alone.wrong+loaded.wrong > 0 {
		return errors.New("some replies were not as expected")
	}
	return nil
}

// A tally sums over a round's requests.
type tally struct {
	answered, refused, wrong, tokens int
	seconds                          float64
	megabytes                        []int // at the start, and after each tenth of the requests
}

func (t tally) tokenRate() float64 { return float64(t.tokens) / t.seconds }

func (t tally) String() string {
	return fmt.Sprintf("%d equal answers, %d due refusals and %d wrong replies in %.1f s; %.1f answers and %.1f tokens a second",
		t.answered, t.refused, t.wrong, t.seconds, float64(t.answered)/t.seconds, t.tokenRate())
}

// round has some clients share out the requests, and streams every other one.
func (s server) round(requests []request, clients int) (t tally, err error) {
	measure := func() {
		megabytes, failed := s.residentMegabytes()
		t.megabytes, err = append(t.megabytes, megabytes), cmp.Or(err, failed)
	}
	measure()
	var lock sync.Mutex
	var sending sync.WaitGroup
	next, started := make(chan int), time.Now()
	for range clients {
		sending.Go(func() {
			for i := range next {
				got, failed := s.ask(requests[i], i%2 == 1)
				lock.Lock()
				t.add(requests[i], got, failed)
				if done := t.answered + t.refused + t.wrong; 10*done/len(requests) > 10*(done-1)/len(requests) {
					measure()
				}
				lock.Unlock()
			}
		})
	}
	for i := range requests {
		next <- i
	}
	close(next)
	sending.Wait()
	t.seconds = time.Since(started).Seconds()
	return t, err
}

func (t *tally) add(r request, got reply, err error) {
	t.tokens += got.tokens
	switch want := r.want; {
	case err != nil:
		t.wrong++
		log.Printf("%s: %v", r.name, err)
	case got.status != want.status || got.code != want.code || got.tokens != want.tokens || !slices.Equal(got.choices, want.choices):
		t.wrong++
		log.Printf("%s: got %#v, want %#v", r.name, got, want)
	case got.status == 200:
		t.answered++
	default:
		t.refused++
	}
}
