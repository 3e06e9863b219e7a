package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
)

func Example() {
	ctx := context.Background()
	model, err := engine.Open(ctx, engine.Options{Adapters: []string{"runs/switch"}})
	if err != nil {
		log.Fatal(err)
	}
	photo, err := infer.OpenImage("street.jpg")
	if err != nil {
		log.Fatal(err)
	}
	result, err := model.Generate(ctx, infer.Ask("Is there a traffic light?", photo))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Answer)
	model.Close()
}
