package torchfile

// The opcodes that plain data takes in pickle's protocols 2 to 5, named as in Python's pickletools.
const (
	opProto = 0x80
	opFrame = 0x95
	opStop  = '.'
	opMark  = '('

	opNone            = 'N'
	opNewTrue         = 0x88
	opNewFalse        = 0x89
	opBinInt          = 'J'
	opBinInt1         = 'K'
	opBinInt2         = 'M'
	opLong1           = 0x8a
	opBinFloat        = 'G'
	opBinUnicode      = 'X'
	opShortBinUnicode = 0x8c

	opEmptyTuple = ')'
	opTuple1     = 0x85
	opTuple2     = 0x86
	opTuple3     = 0x87
	opTuple      = 't'
	opEmptyList  = ']'
	opAppend     = 'a'
	opAppends    = 'e'
	opEmptyDict  = '}'
	opSetItem    = 's'
	opSetItems   = 'u'

	opBinPut     = 'q'
	opLongBinPut = 'r'
	opMemoize    = 0x94
	opBinGet     = 'h'
	opLongBinGet = 'j'

	opGlobal      = 'c'
	opStackGlobal = 0x93
	opReduce      = 'R'
	opBuild       = 'b'
	opBinPersID   = 'Q'
)
