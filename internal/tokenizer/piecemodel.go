package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// pieceModel is tokenizer.model: the parts of SentencePiece's ModelProto that decide ids and text.
type pieceModel struct {
	pieces             []piece
	algorithm          string
	byteFallback       bool
	whitespaceAsSuffix bool

	normalizerName           string
	normalizes, denormalizes bool // there is a table of characters to rewrite
	addDummyPrefix           bool
	removeExtraWhitespaces   bool
	escapeWhitespaces        bool
}

type piece struct {
	text  string
	score float32
	kind  uint64
}

// The kinds of piece. The sixth, a byte, is known by its spelling.
const (
	normalPiece = iota + 1
	unknownPiece
	controlPiece
	userDefinedPiece
	unusedPiece
)

// The field numbers of sentencepiece_model.proto, by message.
const (
	modelPieces, modelTrainer, modelNormalizer, modelDenormalizer = 1, 2, 3, 5

	pieceText, pieceScore, pieceKind = 1, 2, 3

	trainerModelType, trainerWhitespaceAsSuffix, trainerByteFallback = 3, 24, 35

	normalizerName, normalizerCharsmap, normalizerDummyPrefix = 1, 2, 3
	normalizerRemoveWhitespaces, normalizerEscapeWhitespaces  = 4, 5
)

var algorithms = map[uint64]string{1: "Unigram", 2: "BPE", 3: "Word", 4: "Char"}

func parsePieceModel(data []byte) (*pieceModel, error) {
	m := &pieceModel{algorithm: "Unigram", addDummyPrefix: true, removeExtraWhitespaces: true, escapeWhitespaces: true}
	var hasTrainer, hasNormalizer bool
	err := eachField(data, func(f field) error {
		switch f.number {
		case modelPieces:
			m.pieces = append(m.pieces, piece{kind: normalPiece})
			return m.pieces[len(m.pieces)-1].parse(f.bytes)
		case modelTrainer:
			hasTrainer = true
			return eachField(f.bytes, m.setTrainerField)
		case modelNormalizer:
			hasNormalizer = true
			return eachField(f.bytes, m.setNormalizerField)
		case modelDenormalizer:
			return eachField(f.bytes, m.setDenormalizerField)
		}
		return nil
	})
	if err == nil && (!hasTrainer || !hasNormalizer) {
		err = errors.New("its settings are missing")
	}
	if err != nil {
		return nil, fmt.Errorf("not a whole SentencePiece model: %w", err)
	}
	return m, nil
}

func (p *piece) parse(message []byte) error {
	err := eachField(message, func(f field) error {
		switch f.number {
		case pieceText:
			p.text = string(f.bytes)
		case pieceScore:
			p.score = math.Float32frombits(uint32(f.scalar))
		case pieceKind:
			p.kind = f.scalar
		}
		return nil
	})
	if err == nil && p.text == "" {
		return errors.New("a piece is empty")
	}
	return err
}

func (m *pieceModel) setTrainerField(f field) error {
	switch f.number {
	case trainerModelType:
		m.algorithm = cmp.Or(algorithms[f.scalar], fmt.Sprint("of type ", f.scalar))
	case trainerWhitespaceAsSuffix:
		m.whitespaceAsSuffix = f.scalar != 0
	case trainerByteFallback:
		m.byteFallback = f.scalar != 0
	}
	return nil
}

func (m *pieceModel) setNormalizerField(f field) error {
	switch f.number {
	case normalizerName:
		m.normalizerName = string(f.bytes)
	case normalizerCharsmap:
		m.normalizes = len(f.bytes) > 0
	case normalizerDummyPrefix:
		m.addDummyPrefix = f.scalar != 0
	case normalizerRemoveWhitespaces:
		m.removeExtraWhitespaces = f.scalar != 0
	case normalizerEscapeWhitespaces:
		m.escapeWhitespaces = f.scalar != 0
	}
	return nil
}

func (m *pieceModel) setDenormalizerField(f field) error {
	if f.number == normalizerCharsmap {
		m.denormalizes = len(f.bytes) > 0
	}
	return nil
}

// field is one field of a protobuf message. Its wire type says which value is set.
type field struct {
	number protowire.Number
	scalar uint64
	bytes  []byte
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		f, value := field{number: number}, message[tagSize:size]
		switch wireType {
		case protowire.VarintType:
			f.scalar, _ = protowire.ConsumeVarint(value)
		case protowire.Fixed32Type:
			bits, _ := protowire.ConsumeFixed32(value)
			f.scalar = uint64(bits)
		case protowire.BytesType:
			f.bytes, _ = protowire.ConsumeBytes(value)
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}
