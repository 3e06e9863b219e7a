package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// spaceMark is how SentencePiece spells a space.
const spaceMark = "▁"

// parseSentencePiece translates a tokenizer.model. Text between added tokens gets the ids that the
// sentencepiece library gives it, so with a dummy prefix each such stretch starts with a space.
//
// An added token may take the id of a piece and so respell it, as InternLM2's turn markers do.
// InternLM2's NUL piece is an ordinary one, as it was before SentencePiece 0.2.3 set it aside.
func (f *file) parseSentencePiece(data []byte, added map[int32]addedToken) error {
	m, err := parsePieceModel(data)
	if err != nil {
		return err
	}
	if err := m.checkSupported(); err != nil {
		return err
	}
	for id, token := range added {
		token.ID, token.Normalized = id, false
		if 0 <= id && int(id) < len(m.pieces) {
			p := &m.pieces[id]
			if p.kind == userDefinedPiece && p.text == token.Content && !token.Special {
				continue
			}
			if p.text != token.Content {
				p.text, p.kind = token.Content, controlPiece // so that no merge makes it
			}
		}
		f.AddedTokens = append(f.AddedTokens, token)
	}
	if err := f.addPieces(m.pieces); err != nil {
		return err
	}
	f.Model.ByteFallback, f.Model.FuseUnk = m.byteFallback, true
	f.Normalizer, f.Decoder = newPieceNormalizer(m.addDummyPrefix), newPieceDecoder(m.addDummyPrefix)
	return f.Model.deriveMerges(m.pieces)
}

func (m *pieceModel) checkSupported() error {
	switch {
	case m.algorithm != "BPE":
		return unsupported("model %s", m.algorithm)
	case m.normalizes:
		return unsupported("normalizer %s with a precompiled_charsmap", m.normalizerName)
	case m.denormalizes:
		return unsupported("denormalizer_spec")
	case m.removeExtraWhitespaces:
		return unsupported("remove_extra_whitespaces")
	case !m.escapeWhitespaces:
		return unsupported("escape_whitespaces set to false")
	case m.whitespaceAsSuffix:
		return unsupported("treat_whitespace_as_suffix")
	}
	return nil
}

// addPieces fills the vocabulary, and adds the tokens that are found by their spelling unless f has them.
func (f *file) addPieces(pieces []piece) error {
	described := map[int32]bool{}
	for _, token := range f.AddedTokens {
		described[token.ID] = true
	}
	f.Model.Vocab = make(map[string]int32, len(pieces))
	for i, p := range pieces {
		id := int32(i)
		if first, repeated := f.Model.Vocab[p.text]; repeated {
			return fmt.Errorf("pieces %d and %d are both %q", first, id, p.text)
		}
		f.Model.Vocab[p.text] = id
		if p.kind == unknownPiece {
			f.Model.UnkToken = p.text
		}
		switch {
		case described[id]:
		case p.kind == unknownPiece, p.kind == controlPiece:
			f.AddedTokens = append(f.AddedTokens, addedToken{ID: id, Content: p.text, Special: true})
		case p.kind == userDefinedPiece:
			f.AddedTokens = append(f.AddedTokens, addedToken{ID: id, Content: p.text, Normalized: true, verbatim: true})
		}
	}
	if f.Model.UnkToken == "" {
		return errors.New("no piece stands for unknown text")
	}
	return nil
}

// deriveMerges lists the merges that SentencePiece leaves implicit: any two pieces that spell a
// third, highest score first.
func (f *modelFile) deriveMerges(pieces []piece) error {
	mergeable := func(text string) bool {
		id, known := f.Vocab[text]
		return known && pieces[id].kind == normalPiece
	}
	byScore := slices.SortedFunc(slices.Values(pieces), func(a, b piece) int { return cmp.Compare(b.score, a.score) })
	var rank int32
	for i, p := range byScore {
		if i > 0 && p.score != byScore[i-1].score {
			rank++
		}
		if p.kind != normalPiece && p.kind != unusedPiece {
			continue
		}
		for cut := range p.text {
			if !mergeable(p.text[:cut]) || !mergeable(p.text[cut:]) {
				continue
			}
			if p.kind == unusedPiece {
				return unsupported("a merge into the UNUSED piece %q", p.text)
			}
			f.Merges, f.ranks = append(f.Merges, mergeRule{p.text[:cut], p.text[cut:]}), append(f.ranks, rank)
		}
	}
	return nil
}

func newPieceNormalizer(dummyPrefix bool) *stage {
	mark := replaceStage(" ", spaceMark)
	if !dummyPrefix {
		return mark
	}
	return &stage{Type: "Sequence", Normalizers: []*stage{{Type: "Prepend", Prepend: spaceMark}, mark}}
}

func newPieceDecoder(dummyPrefix bool) *stage {
	stages := []*stage{replaceStage(spaceMark, " "), {Type: "ByteFallback"}, {Type: "Fuse"}}
	if dummyPrefix {
		stages = append(stages, &stage{Type: "Strip", Content: " ", Start: 1})
	}
	return &stage{Type: "Sequence", Decoders: stages}
}

func replaceStage(old, content string) *stage {
	s := &stage{Type: "Replace", Content: content}
	s.Pattern.String = old
	return s
}
