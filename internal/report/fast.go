package report

import (
	"html/template"
	"image"
	"io"
	"slices"
	"sync"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

var fastLayout = sync.OnceValue(func() *template.Template { return layoutOf("fast") })

// fastStory is what the template shows of a result.
type fastStory struct {
	fast.Result
	Slow     bool
	Overview *figure
	Regions  []*figure
	CloseUps []*figure
	Remarks  []string // fallbacks, then notes
	Timeline timeline
}

// WriteFAST writes the page for FAST's answer to a question about an image.
func WriteFAST(w io.Writer, img image.Image, question string, result fast.Result) error {
	if err := checkImage(img); err != nil {
		return err
	}
	story := newFASTStory(cutFrom(img), geom.Of(boundsOf(img)), result)
	return page{Method: "FAST", Question: question, Answer: result.Answer, Story: story}.write(w, fastLayout())
}

func newFASTStory(frame framer, whole geom.Box, result fast.Result) fastStory {
	regions := searchedRegions(result)
	story := fastStory{
		Result:   result,
		Slow:     result.System == fast.Two,
		Overview: overview(frame, whole, result, regions),
		CloseUps: closeUps(frame, whole, result),
		Timeline: timeline{Seconds: result.Seconds},
	}
	for _, region := range regions {
		story.Regions = append(story.Regions, enlarge(frame, region, result.Evidence.Objects))
	}
	for _, step := range result.Trace {
		story.Timeline.add(string(step.Stage), step.Seconds)
		if step.Fallback != "" && !slices.Contains(story.Remarks, step.Fallback) {
			story.Remarks = append(story.Remarks, step.Fallback)
		}
	}
	story.Remarks = append(story.Remarks, result.Notes...)
	return story
}

// searchedRegions returns each view in which the proposal adapter was asked for boxes.
func searchedRegions(result fast.Result) []geom.Box {
	var regions []geom.Box
	add := func(region geom.Box) {
		if region.Area() > 0 && !slices.Contains(regions, region) {
			regions = append(regions, region)
		}
	}
	if first := result.Evidence.Region; first != nil {
		add(*first)
	}
	for _, step := range result.Trace {
		if step.Stage == fast.BoxesStage {
			add(step.View)
		}
	}
	return regions
}

// overview returns the whole image, with all the evidence on it.
func overview(frame framer, whole geom.Box, result fast.Result, regions []geom.Box) *figure {
	f := frame(whole, nil, largeSide)
	f.Description = "The whole image"
	f.Regions = slices.DeleteFunc(slices.Clone(regions), func(region geom.Box) bool { return region == whole })
	var named []string
	for _, object := range result.Evidence.Objects {
		f.Boxes = append(f.Boxes, object.Box)
		if result.Mask == nil {
			f.addMask(object.Mask)
		}
		if slices.Contains(named, object.Name) {
			f.pointOut(object.Box, "")
			continue
		}
		f.pointOut(object.Box, object.Name)
		named = append(named, object.Name)
	}
	f.addMask(result.Mask)
	return f
}

// enlarge returns a region, with the boxes that were proposed in it.
func enlarge(frame framer, region geom.Box, objects []fast.Object) *figure {
	f := frame(region, nil, mediumSide)
	f.Description = "A region that was searched, enlarged"
	for _, object := range objects {
		if object.Region == region && object.Proposed != nil {
			f.Boxes = append(f.Boxes, *object.Proposed)
		}
	}
	return f
}

// closeUps returns each object as equation 7's prompt shows it. A mask that came with no object gets one too.
func closeUps(frame framer, whole geom.Box, result fast.Result) []*figure {
	var findings []protocol.Finding
	for _, object := range result.Evidence.Objects {
		findings = append(findings, protocol.Finding{Name: object.Name, Box: &object.Box, Mask: object.Mask})
	}
	if len(findings) == 0 && result.Mask != nil && result.Mask.Area() > 0 {
		findings = append(findings, protocol.Finding{Name: "mask", Box: new(geom.Of(result.Mask.Bounds())), Mask: result.Mask})
	}
	prompt := protocol.AskWithEvidence("", whole, findings)
	var figures []*figure
	for i, part := range chat.ImageParts([]chat.Message{prompt})[1:] {
		f := frame(*part.Box, part.Mask, smallSide)
		f.Description = "A close-up of the " + findings[i].Name
		if f.Caption = findings[i].Name; len(findings) <= 2 {
			f.Caption += " · " + sizeOf(*findings[i].Box)
		}
		figures = append(figures, f)
	}
	return figures
}

// Masked reports whether the seg adapter gave any mask.
func (s fastStory) Masked() bool {
	return s.Mask != nil || slices.ContainsFunc(s.Evidence.Objects, func(o fast.Object) bool { return o.Mask != nil })
}
