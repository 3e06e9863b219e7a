// Package fovea teaches vision-language models to look again before they answer.
//
// The work is done by its subpackages: dataset builds training data, train fine-tunes LoRA adapters
// on it, and infer/engine answers with them, directly or by infer/fast and cofft. The fovea command wraps them all.
package fovea
