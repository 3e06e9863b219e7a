// Ask answers a question with FAST, and lists its evidence. After "make demo":
//
//	go run ./examples/ask out/demo/adapters out/demo/scenes/images/00001.png "Is there a kite?"
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/infer/fast"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: ask ADAPTERS IMAGE QUESTION")
	}
	if err := ask(context.Background(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func ask(ctx context.Context, adapters, file, question string) error {
	photo, err := infer.OpenImage(file)
	if err != nil {
		return err
	}
	model, err := engine.Open(ctx, engine.Options{Adapters: []string{adapters}})
	if err != nil {
		return err
	}
	defer model.Close()
	pipeline, err := fast.New(model, fast.Options{})
	if err != nil {
		return err
	}
	result, err := pipeline.Answer(ctx, infer.Ask(question, photo))
	if err != nil {
		return err
	}
	fmt.Printf("System %v: %s\n", result.System, result.Answer)
	for _, object := range result.Evidence.Objects {
		fmt.Println(object.Name, object.Box)
	}
	return nil
}
