package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
)

// Import writes conversations as a dataset, a row each, in the order of their sources.
// Conversations that share an image stay in the same split.
func Import(ctx context.Context, options Options) (*Dataset, error) {
	job, err := startJob("import", options)
	if err != nil {
		return nil, err
	}
	var conversations []source.Conversation
	if conversations, job.problems, err = source.ReadConversations(ctx, options.Sources...); err != nil {
		return nil, err
	}
	files, err := job.checkConversationFiles(ctx, conversations)
	if err != nil {
		return nil, err
	}

	var examples []Example
	var contents []digest
	ids, groups := uniqueIDs{}, contentGroups{}
	for _, conversation := range conversations {
		example, digests, problem := importConversation(conversation, files)
		if problem != nil {
			job.problems = append(job.problems, *problem)
			continue
		}
		example.ID = ids.claim(cmp.Or(conversation.ID, "row"))
		groups.join(digests)
		examples, contents = append(examples, example), append(contents, digests[0])
	}
	if err := job.settleProblems(); err != nil {
		return nil, err
	}

	for i, content := range contents {
		contents[i] = groups.leader(content)
	}
	assigned := assignSplits(contents, options.ValShare, options.Seed)
	return job.save(ctx, func(split Split) iter.Seq[Example] {
		return func(yield func(Example) bool) {
			for i, example := range examples {
				if assigned[i] == split && !yield(example) {
					return
				}
			}
		}
	})
}

// checkConversationFiles checks each image once, however many conversations show it.
func (j *job) checkConversationFiles(ctx context.Context, conversations []source.Conversation) (map[source.ImageFile]checkedFile, error) {
	byName := map[source.ImageFile]checkedFile{}
	for _, conversation := range conversations {
		for _, file := range conversation.Images {
			byName[file] = checkedFile{}
		}
	}
	files := slices.Collect(maps.Keys(byName))
	checked, err := j.checkFiles(ctx, files)
	for i, file := range files {
		byName[file] = checked[i]
	}
	return byName, err
}

// importConversation returns the row and the digests that decide its split: those of its images,
// or of its text when it has none.
func importConversation(conversation source.Conversation, files map[source.ImageFile]checkedFile) (Example, []digest, *source.Problem) {
	example := Example{Messages: conversation.Messages}
	var digests []digest
	for _, name := range conversation.Images {
		file := files[name]
		if problem := file.problem(conversation.Origin); problem != nil {
			return Example{}, nil, problem
		}
		example.Images, digests = append(example.Images, Image{Path: file.path}), append(digests, file.digest)
	}
	if len(digests) == 0 {
		digests = []digest{sha256.Sum256(fmt.Append(nil, conversation.Messages))}
	}
	return example, digests, nil
}

// uniqueIDs counts the claims on each id.
type uniqueIDs map[string]int

// claim returns id the first time, and then id#2, id#3 and so on.
func (u uniqueIDs) claim(id string) string {
	u[id]++
	if u[id] == 1 {
		return id
	}
	return u.claim(fmt.Sprintf("%s#%d", id, u[id]))
}

// contentGroups is a union-find over images: those shown together, even through a chain of
// conversations, have the same leader.
type contentGroups map[digest]digest

func (g contentGroups) join(digests []digest) {
	for _, other := range digests[1:] {
		if a, b := g.leader(digests[0]), g.leader(other); a != b {
			g[b] = a
		}
	}
}

func (g contentGroups) leader(content digest) digest {
	parent, follows := g[content]
	if !follows {
		return content
	}
	g[content] = g.leader(parent)
	return g[content]
}
