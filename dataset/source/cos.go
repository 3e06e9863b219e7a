package source

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
)

const spotConversations = "llava_v1_5_mix665k.json"

// spotKey is a conversation's index in its file, its id, and the index of one of its questions.
var spotKey = regexp.MustCompile(`^(\d{1,9})_(.*)_q(\d{1,9})$`)

// A spot is Chain-of-Spot's region of interest for one question.
type spot struct {
	Origin
	id       string // the conversation's, with _ for /
	question int
	region   geom.Box
}

// readChainOfSpot reads chain-of-spot.json, which labels the questions of LLaVA's conversations in a second file.
func readChainOfSpot(in *input) ([]Image, error) {
	conversations := cmp.Or(in.With, filepath.Join(filepath.Dir(in.Path), spotConversations))
	if in.With == "" && !isFile(conversations) {
		return nil, fmt.Errorf("%s: found no %s beside the labels; name their conversations with with=FILE", in.Path, spotConversations)
	}
	spots, err := readSpots(in)
	if err != nil {
		return nil, err
	}
	var photos photoSet
	count := 0
	err = in.records(conversations, func(origin Origin, data []byte) error {
		if labels := spots[count]; labels != nil {
			if conversation, problem := parseLLaVA(origin, data); !in.reject(problem) {
				addSpots(in, &photos, conversation, labels)
			}
			delete(spots, count)
		}
		count++
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, index := range slices.Sorted(maps.Keys(spots)) {
		for _, s := range spots[index] {
			in.reject(s.Reject(Malformed, "%s has only %d conversations", conversations, count))
		}
	}

	images, err := readEach(in, photos.images(false), func(image Image) (Image, *Problem) {
		problem := in.measure(&image)
		return image, problem
	})
	for i := range images {
		images[i].Queries = slices.DeleteFunc(images[i].Queries, func(query Query) bool {
			var problem *Problem
			*query.Region, problem = images[i].clipSolid(query.Origin, *query.Region)
			return in.reject(problem)
		})
	}
	return slices.DeleteFunc(images, func(image Image) bool { return len(image.Queries) == 0 }), err
}

// readSpots returns the labels by the index of their conversation.
func readSpots(in *input) (map[int][]spot, error) {
	spots := map[int][]spot{}
	return spots, in.members(in.Path, func(key string, data []byte) error {
		origin := Origin{File: in.Path, Record: "id " + key}
		var record struct {
			Square numbers `json:"params"` // top, left and side, in the pixels of the unpadded photo
		}
		if in.reject(origin.decode(data, &record)) {
			return nil
		}
		switch match, square := spotKey.FindStringSubmatch(key), record.Square; {
		case match == nil:
			in.reject(origin.Reject(Malformed, "the key must be INDEX_ID_qQUESTION, such as 000007_000000033471_q0"))
		case len(square) < 3:
			in.reject(origin.Reject(BadBox, "params must be [top, left, side]"))
		default:
			index, _ := strconv.Atoi(match[1])
			question, _ := strconv.Atoi(match[3])
			spots[index] = append(spots[index], spot{origin, match[2], question, geom.Sized(square[1], square[0], square[2], square[2])})
		}
		return nil
	})
}

func addSpots(in *input, photos *photoSet, c Conversation, spots []spot) {
	slices.SortStableFunc(spots, func(a, b spot) int { return cmp.Compare(a.question, b.question) })
	exchanges := c.exchanges()
	for _, s := range spots {
		switch {
		case s.id != strings.ReplaceAll(c.ID, "/", "_"):
			in.reject(s.Reject(Malformed, "its place in %s holds %s; the labels need the conversations whole and in order", c.File, c.Record))
		case len(c.Images) != 1 || s.question >= len(exchanges):
			in.reject(s.Reject(Malformed, "%s in %s has %d image(s) and %d question(s)", c.Record, c.File, len(c.Images), len(exchanges)))
		default:
			name, exchange := c.Images[0].Name, exchanges[s.question]
			photo := photos.gather(id(name), Image{Origin: c.Origin, ImageFile: in.file(name)})
			photo.Queries = append(photo.Queries, Query{
				Origin: s.Origin, Text: strings.TrimSpace(exchange[0].Text()), Answer: exchange[1].Text(), Region: new(s.region),
			})
		}
	}
}
