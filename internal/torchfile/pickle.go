package torchfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// These bound the time and memory that a pickle can take. A tensor needs about 30 opcodes.
const (
	maxPickleBytes = 16 << 20
	maxOpcodes     = 2_000_000
	maxStringBytes = 4096
)

// A pickle's values are nil, bool, int, string, or one of these.
type (
	tuple  []any
	dict   map[string]any
	global string // a name in Python, with its module
	// call is a call that Python would make.
	call struct {
		function global
		args     tuple
	}
	// persistentID refers to something outside the pickle.
	persistentID struct{ id any }
	// ignored is a float or a list. No tensor's values depend on one.
	ignored struct{}
)

const orderedDict global = "collections.OrderedDict"

// unpickler is pickle's stack machine. After a fault, its methods give zero values and err keeps the first one.
type unpickler struct {
	rest    []byte
	allowed func(global) bool
	stack   []any
	marks   []int // the stack's height at each open mark
	memo    map[int]any
	err     error
}

// unpickle decodes a pickle that names only allowed globals.
func unpickle(pickle []byte, allowed func(global) bool) (any, error) {
	if len(pickle) > maxPickleBytes {
		return nil, fmt.Errorf("it takes %d bytes, and the limit is %d", len(pickle), maxPickleBytes)
	}
	u := &unpickler{rest: pickle, allowed: allowed, memo: map[int]any{}}
	for range maxOpcodes {
		offset := len(pickle) - len(u.rest)
		op := byte(u.unsigned(1))
		var result any
		if op == opStop {
			result = u.pop()
		} else {
			u.step(op)
		}
		if u.err != nil {
			return nil, fmt.Errorf("byte %d: %w", offset, u.err)
		}
		if op == opStop {
			return result, nil
		}
	}
	return nil, fmt.Errorf("it has more than %d opcodes", maxOpcodes)
}

func (u *unpickler) step(op byte) {
	switch op {
	case opProto:
		u.take(1)
	case opFrame:
		u.take(8)
	case opMark:
		u.marks = append(u.marks, len(u.stack))

	case opNone:
		u.push(nil)
	case opNewTrue, opNewFalse:
		u.push(op == opNewTrue)
	case opBinInt1:
		u.push(u.unsigned(1))
	case opBinInt2:
		u.push(u.unsigned(2))
	case opBinInt:
		u.push(u.signed(4))
	case opLong1:
		u.push(u.signed(u.unsigned(1)))
	case opBinFloat:
		u.take(8)
		u.push(ignored{})
	case opShortBinUnicode:
		u.push(u.text(u.unsigned(1)))
	case opBinUnicode:
		u.push(u.text(u.unsigned(4)))

	case opEmptyTuple:
		u.push(tuple{})
	case opTuple1, opTuple2, opTuple3:
		u.push(u.popLast(int(op-opTuple1) + 1))
	case opTuple:
		u.push(u.popToMark())
	case opEmptyList:
		u.push(ignored{})
	case opAppend:
		u.pop()
	case opAppends:
		u.popToMark()
	case opEmptyDict:
		u.push(dict{})
	case opSetItem:
		u.setItems(u.popLast(2))
	case opSetItems:
		u.setItems(u.popToMark())

	case opBinPut:
		u.remember(u.unsigned(1))
	case opLongBinPut:
		u.remember(u.unsigned(4))
	case opMemoize:
		u.remember(len(u.memo))
	case opBinGet:
		u.recall(u.unsigned(1))
	case opLongBinGet:
		u.recall(u.unsigned(4))

	case opGlobal:
		u.pushGlobal(u.line(), u.line())
	case opStackGlobal:
		name, module := as[string](u, u.pop()), as[string](u, u.pop())
		u.pushGlobal(module, name)
	case opReduce:
		u.reduce()
	case opBuild: // sets a state dict's _metadata, the versions of its modules
		u.pop()
		as[dict](u, u.top())
	case opBinPersID:
		u.push(persistentID{u.pop()})
	default:
		u.fail(fmt.Errorf("the opcode 0x%02x has no place in a state dict", op))
	}
}

func (u *unpickler) pushGlobal(module, name string) {
	g := global(module + "." + name)
	if !u.allowed(g) {
		u.fail(fmt.Errorf("%q is refused: only a state dict of plain tensors is read", g))
	}
	u.push(g)
}

func (u *unpickler) reduce() {
	args, function := as[tuple](u, u.pop()), as[global](u, u.pop())
	if function == orderedDict && len(args) == 0 {
		u.push(dict{})
	} else {
		u.push(call{function, args})
	}
}

func (u *unpickler) setItems(items tuple) {
	target := as[dict](u, u.top())
	if len(items)%2 != 0 {
		u.fail(errMalformed)
	}
	for i := 0; i < len(items) && u.err == nil; i += 2 {
		key, ok := items[i].(string)
		if !ok {
			u.fail(errors.New("a key is not a string, so this is no state dict"))
		} else if _, taken := target[key]; taken {
			u.fail(fmt.Errorf("the key %q comes twice", key))
		}
		target[key] = items[i+1]
	}
}

func (u *unpickler) remember(index int) { u.memo[index] = u.top() }

func (u *unpickler) recall(index int) {
	value, ok := u.memo[index]
	if !ok {
		u.fail(errMalformed)
	}
	u.push(value)
}

var (
	errMalformed = errors.New("the pickle is malformed")
	errTruncated = errors.New("the pickle is truncated")
)

func (u *unpickler) fail(err error) {
	if u.err == nil {
		u.err = err
	}
}

func as[T any](u *unpickler, value any) T {
	typed, ok := value.(T)
	if !ok {
		u.fail(errMalformed)
	}
	return typed
}

func (u *unpickler) push(value any) { u.stack = append(u.stack, value) }

func (u *unpickler) top() any {
	if len(u.stack) == 0 {
		u.fail(errMalformed)
		return nil
	}
	return u.stack[len(u.stack)-1]
}

func (u *unpickler) pop() any {
	value := u.top()
	u.stack = u.stack[:max(len(u.stack)-1, 0)]
	return value
}

func (u *unpickler) popLast(count int) tuple {
	start := len(u.stack) - count
	if count < 0 || start < 0 {
		u.fail(errMalformed)
		return nil
	}
	values := slices.Clone(u.stack[start:])
	u.stack = u.stack[:start]
	return values
}

func (u *unpickler) popToMark() tuple {
	last := len(u.marks) - 1
	if last < 0 {
		u.fail(errMalformed)
		return nil
	}
	height := u.marks[last]
	u.marks = u.marks[:last]
	return u.popLast(len(u.stack) - height)
}

func (u *unpickler) take(length int) []byte {
	if length < 0 || length > len(u.rest) {
		u.fail(errTruncated)
		return nil
	}
	taken := u.rest[:length]
	u.rest = u.rest[length:]
	return taken
}

// unsigned reads a little-endian number.
func (u *unpickler) unsigned(length int) (n int) {
	for i, b := range u.take(length) {
		n |= int(b) << (8 * i)
	}
	return n
}

// signed reads a little-endian number in two's complement.
func (u *unpickler) signed(length int) int {
	if length > 8 {
		u.fail(errors.New("a number overflows 64 bits"))
		return 0
	}
	spare := 64 - 8*length
	return u.unsigned(length) << spare >> spare
}

func (u *unpickler) text(length int) string {
	if length > maxStringBytes {
		u.fail(fmt.Errorf("a string takes %d bytes, and the limit is %d", length, maxStringBytes))
		return ""
	}
	return string(u.take(length))
}

func (u *unpickler) line() string {
	line := u.text(bytes.IndexByte(u.rest, '\n'))
	u.take(1)
	return line
}
