package eval

// judgedAndCoFFT are MM-Vet and the benchmarks of the CoFFT paper.
var judgedAndCoFFT []*Benchmark
