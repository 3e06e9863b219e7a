package mathvision

import "testing"

func TestExtract(t *testing.T) {
	for response, want := range map[string]string{
		"It must be (C).":                        "c",
		"(B) B\nsince A fails":                   "b",
		"The area is 12.":                        "12",
		"So the answer is 7 km. That was easy":   "7",
		"The final answer is: $0.5$\nDone":       "0.5",
		`\boxed{1} or rather \boxed{x = 3/4}`:    `\frac{3}{4}`,
		`\boxed{5} in \text{cm}`:                 "5",
		`\boxed{\frac{1}{2}} of \text{it}`:       `\frac{1}{2}}of{it`,
		`\boxed{\text{(D)}}`:                     "d",
		`\boxed{y \approx 30^\circ}`:             "30",
		`\boxed{\dfrac12\sqrt3}`:                 `\frac{1}{2}\sqrt{3}`,
		`\boxed{\frac12}`:                        `\frac12`,
		".5":                                     `\frac{1}{2}`,
		"The answer is 4/3.":                     "4/3",
		`\boxed{\left(-∞, 2\right)} \text{units`: `(-\infty,2)`,
	} {
		if got := Extract(response); got != want {
			t.Errorf("%q: got %q, want %q", response, got, want)
		}
	}
}

func TestEqual(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"B", "b"}: true, {"", ""}: false, {"12", "12cm"}: false, {"12", "13"}: false,
		{`$2 \sqrt{2}$`, `\sqrt{8}`}: true, {"$3: 4$", "0.75"}: true, {`\frac{1}{300}`, `\frac{1}{900}`}: true,
		{"(2,0.5)", `(1+1,\frac{1}{2})`}: true, {"(2,1)", `(\frac{4}{2},1)`}: false, {"(1,2)", "[1,2]"}: false,
		{`[1+1,\infty]`, `[2,\infty]`}: true,
	} {
		if got := Equal(pair[0], pair[1]); got != want {
			t.Errorf("%q: got %v", pair, got)
		}
	}
}
