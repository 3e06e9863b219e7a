//go:build cgo

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/engine"
	"github.com/fovea-vlm/fovea/infer/server"
)

const apiKeyVariable = "FOVEA_API_KEY"

type serveFlags struct {
	methodFlags
	options server.Options
	address string
	grace   time.Duration
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the base, its adapters, FAST and CoFFT by OpenAI's chat API, with a page to try them on",
		Example: `  fovea serve --adapter adapters
  ` + apiKeyVariable + `=secret fovea serve --model ` + smallModel + ` --addr 0.0.0.0:8000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags, o, usual := cmd.Flags(), &f.options, server.DefaultLimits
	flags.SortFlags = false
	f.addModelFlags(flags)
	flags.StringVar(&f.address, "addr", "127.0.0.1:8000", "the `HOST:PORT` to listen on; any but loopback needs a key")
	flags.StringVar(&o.APIKey, "api-key", "", "the `key` that clients must send (default $"+apiKeyVariable+", which other users cannot see)")
	flags.StringSliceVar(&o.Hosts, "allow-host", nil, "the `names` that clients reach the server by, beside its own; * is any")
	flags.StringSliceVar(&o.ImageHosts, "image-host", nil, "the `hosts` from which a request's image URLs are fetched; * is any")
	flags.StringVar(&o.ImageDir, "image-dir", "", "the `folder` whose images a request may name by file: URLs")
	flags.Int64Var(&o.Limits.Body, "limit-body", usual.Body, "the most `bytes` in a request")
	flags.Int64Var(&o.Limits.Pixels, "limit-pixels", usual.Pixels, "the most pixels in a request's images")
	flags.IntVar(&o.Limits.Tokens, "limit-tokens", usual.Tokens, "the most tokens that a request may ask for")
	flags.IntVar(&o.Limits.Queue, "limit-queue", usual.Queue, "the most requests that are running or waiting")
	flags.DurationVar(&f.grace, "grace", 30*time.Second, "how long requests may go on after a signal to stop")
	f.addAnswerFlags(flags)
	for _, name := range []string{"system-prompt", "max-tokens", "temperature", "seed"} {
		flags.Lookup(name).Usage += ", for a request that gives none"
	}
	cmd.MarkFlagsOneRequired("model", "adapter")
	return cmd
}

// run takes the address first, so that a mistake costs no model loading.
func (f *serveFlags) run(cmd *cobra.Command) error {
	o, l := &f.options, f.options.Limits
	if min(l.Body, l.Pixels, int64(l.Tokens), int64(l.Queue)) < 1 {
		return errors.New("a limit must be at least 1")
	}
	if err := f.checkSettings(cmd.Flags(), false); err != nil {
		return err
	}
	o.APIKey, o.Log = cmp.Or(o.APIKey, os.Getenv(apiKeyVariable)), cmd.ErrOrStderr()
	o.Defaults = infer.Request{MaxTokens: f.maxTokens, Temperature: f.temperature, Seed: f.seed}
	listener, err := net.Listen("tcp", f.address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := o.Check(listener.Addr()); errors.Is(err, server.ErrNeedsKey) {
		return fmt.Errorf("%w: set %s or --api-key", err, apiKeyVariable)
	} else if err != nil {
		return fmt.Errorf("--image-dir: %w", err)
	}
	if host, _, _ := net.SplitHostPort(f.address); o.APIKey == "" {
		o.Hosts = append(o.Hosts, host)
	} else {
		machine, _ := os.Hostname()
		o.Hosts = append(o.Hosts, host, machine)
	}

	model, err := f.open(cmd)
	if err != nil {
		return err
	}
	defer model.Close()
	models, err := f.models(model)
	if err != nil {
		return err
	}
	s, err := server.New(models, *o)
	if err != nil {
		return err
	}
	for _, m := range models {
		fmt.Fprintf(o.Log, "Serving %s\n", m.Name)
	}
	fmt.Fprintf(o.Log, "Listening on http://%v\n", listener.Addr())
	defer context.AfterFunc(cmd.Context(), func() { fmt.Fprintf(o.Log, "Stopping within %v.\n", f.grace) })()
	return s.Serve(cmd.Context(), listener, f.grace)
}

// models returns the base, each adapter, and the methods that they allow.
func (f *serveFlags) models(model *engine.Engine) (models []server.Model, err error) {
	add := func(name, method, adapter string) {
		generator, failed := f.generator(model, method)
		models, err = append(models, server.Model{Name: name, Method: method, Generator: f.asking(adapter, generator)}), cmp.Or(err, failed)
	}
	name, adapters := model.Name(), model.Adapters()
	if filepath.IsAbs(name) {
		name = filepath.Base(name)
	}
	names := servedNames(adapters, name, infer.Base, "fast", "cofft")
	add(name, "direct", infer.Base)
	for i, a := range adapters {
		add(names[i], "direct", a.Dir)
	}
	if slices.Contains(names, "switch") && model.HasAdapter("switch") {
		add("fast", "fast", "")
	}
	add("cofft", "cofft", infer.Base)
	return models, err
}

// asking returns a generator that gives each request an adapter, and the system prompt if it has none.
func (f *serveFlags) asking(adapter string, generator infer.Generator) infer.Generator {
	return infer.GeneratorFunc(func(ctx context.Context, request infer.Request) (infer.Result, error) {
		request.Adapter, request.Messages = adapter, f.withSystemPrompt(request.Messages)
		return generator.Generate(ctx, request)
	})
}

// servedNames gives each adapter its role, or else the name of its folder or run, or else its path: the first that no other has.
func servedNames(adapters []engine.Adapter, taken ...string) []string {
	choices := make([][]string, len(adapters))
	for i, a := range adapters {
		folder, _ := filepath.Abs(a.Dir)
		if filepath.Base(folder) == "adapter" {
			folder = filepath.Dir(folder)
		}
		choices[i] = []string{a.Role, filepath.Base(folder), a.Dir}
	}
	names := make([]string, len(adapters))
	for i, own := range choices {
		others := slices.Concat(slices.Concat(choices[:i]...), slices.Concat(choices[i+1:]...), taken, []string{""})
		names[i] = "adapter:" + adapters[i].Dir
		if free := slices.IndexFunc(own, func(name string) bool { return !slices.Contains(others, name) }); free >= 0 {
			names[i] = own[free]
		}
	}
	return names
}
