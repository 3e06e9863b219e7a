package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/nn"
)

// A merged checkpoint keeps its record in config.json, where it outlives transformers' save_pretrained.
const (
	recordKey     = "fovea"
	recordVersion = 1
)

// A mergeRecord lists the adapters that a checkpoint's weights hold, oldest first.
type mergeRecord struct {
	Version int             `json:"format_version"`
	Merged  []mergedAdapter `json:"merged"`
}

type mergedAdapter struct {
	Fingerprint string       `json:"fingerprint"`
	Role        string       `json:"role,omitempty"`
	Base        adapter.Base `json:"base"`
	SplitImages bool         `json:"split_images"`
}

func (m *Model) readRecord() (mergeRecord, error) {
	var config struct {
		Record mergeRecord `json:"fovea"`
	}
	err := json.Unmarshal(m.config, &config)
	if version := config.Record.Version; version > recordVersion {
		err = fmt.Errorf("it was written by a newer Fovea (format version %d): upgrade to use it", version)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", filepath.Join(m.dir, "config.json"), err)
	}
	return config.Record, err
}

// nextRecord returns the record of the checkpoint that the variant becomes.
func (v *Variant) nextRecord() (mergeRecord, error) {
	record, err := v.readRecord()
	added := mergedAdapter{
		Fingerprint: adapterFingerprint(v.adapter), SplitImages: v.Preprocessor.Split,
		Base: adapter.Base{Name: v.Name, Fingerprint: v.Fingerprint()},
	}
	if manifest := v.adapter.Manifest; manifest != nil {
		added.Role = manifest.Role
	}
	return mergeRecord{recordVersion, append(record.Merged, added)}, err
}

// checkNotMerged refuses an adapter whose update the weights already hold.
func (m *Model) checkNotMerged(a *adapter.Adapter) error {
	record, err := m.readRecord()
	if slices.ContainsFunc(record.Merged, func(merged mergedAdapter) bool {
		// A new align run on the merged model starts with the very weights of the last, and only its base differs.
		return merged.Fingerprint == adapterFingerprint(a) && (a.Manifest == nil || a.Manifest.Base.Fingerprint == merged.Base.Fingerprint)
	}) {
		return errors.New("it is already merged into that model, and would count twice")
	}
	return err
}

// adapterFingerprint identifies what an adapter does to its base, in any file format, naming or precision.
func adapterFingerprint(a *adapter.Adapter) string {
	w := nn.NewWeights(a.Weights)
	for name, stored := range a.Weights {
		underLoRA := a.Has(moduleOf(name) + adapter.Down) // a copy of the base's, which may be left out
		if !adapter.IsOwn(name) && !underLoRA && nn.CheckWeight(name, stored, stored.Shape...) == nil {
			w.Param(name, stored.Shape...)
		}
	}
	return w.Fingerprint()
}
