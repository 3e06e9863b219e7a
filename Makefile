# Every target that needs libtorch gets it by itself: see scripts/libtorch/env.sh for LIBTORCH and CUDA.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
export LIBTORCH CUDA
PREFIX ?= $(HOME)/.local

with_libtorch = variables=$$(scripts/libtorch/env.sh) && eval "$$variables" &&
with_linters = tools=$$(scripts/tools.sh linters) && PATH=$$tools:$$PATH &&
# pip's wheels would otherwise load the system's C++ library first, which can be too old for conda-forge's torch.
python_of = tools=$$(scripts/tools.sh $(1)) && LD_PRELOAD=$$tools/../lib/libstdc++.so.6 "$$tools/python"
python = $(call python_of,python)
bench_python = export HF_HUB_DISABLE_PROGRESS_BARS=1 && $(call python_of,bench)

.PHONY: build test demo lint bench bench-data compare interop fixtures gpu-bundle env
.PHONY: pure install uninstall dist

# Writes bin/fovea. The first build compiles gotch, which takes a few minutes.
build:
	@$(with_libtorch) go build -o bin/fovea ./cmd/fovea

# Writes bin/pure/fovea, which builds datasets and scores predictions with no libtorch or C compiler.
pure:
	@CGO_ENABLED=0 go build -o bin/pure/fovea ./cmd/fovea

# Puts fovea under PREFIX, with its own copy of libtorch, the recipes and shell completions.
install:
	@scripts/package/package.sh install "$(DESTDIR)$(PREFIX)"

uninstall:
	@scripts/package/package.sh uninstall "$(DESTDIR)$(PREFIX)"

# Writes the same files as out/fovea-VERSION-linux-ARCH-DEVICE.tar.gz.
dist:
	@scripts/package/package.sh dist out

test:
	@$(with_libtorch) go test ./...

# Runs the main job on drawn scenes, or on real data with COCO=instances.json IMAGES=dir.
demo: build
	@bin/fovea demo $(if $(COCO),--coco "$(COCO)") $(if $(IMAGES),--images "$(IMAGES)") $(if $(MODEL),--model "$(MODEL)")

lint:
	@$(with_libtorch) $(with_linters) golangci-lint run && CGO_ENABLED=0 go vet ./cmd/... && ruff check && ruff format --check && mypy

# Times each job beside its fastest peer. ARGS=--help lists the jobs and options.
bench: build | out/demo/adapters/seg
	@$(with_libtorch) go build -o bin/bench-api ./scripts/bench/api
	@$(bench_python) -m scripts.bench $(ARGS)

# Times only a switch build, beside pycocotools + pyarrow, on generated annotations of COCO's size.
bench-data: build
	@$(bench_python) -m scripts.bench --jobs dataset dataset-plain $(ARGS)

# FAST is timed on the demo's adapters.
out/demo/adapters/seg: | build
	@bin/fovea demo

# Trains FAST and a control on drawn scenes, then on COCO=folder if given, and compares their accuracy.
compare: build
	@$(with_libtorch) scripts/compare/run.sh $(COCO)

# Checks that PEFT and Hugging Face datasets read what Fovea writes.
interop: build
	@$(python) -m scripts.interop $(ARGS)

# Regenerates the tests' reference files from transformers, PEFT, Pillow, pycocotools, pyarrow and TensorBoard.
fixtures:
	@for name in tokenizer tokenizer_formats models adapters originals cofft prompt picture mask parquet tables sam heads torchfile refs reasonseg mask_scores pipelines jpegscan events bootstrap arithmetic; do export PYTHONHASHSEED=0; $(python) -m scripts.fixtures.$$name; done

# Writes out/gpu-bundle, which checks and times Fovea on a GPU host that has PyTorch and no Go.
gpu-bundle:
	@scripts/gpu/bundle.sh

# Prints the variables that plain go commands need: eval "$(make -s env)"
env:
	@scripts/libtorch/env.sh
