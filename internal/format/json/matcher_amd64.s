#include "go_asm.h"
#include "textflag.h"

// Loads may run up to overreadBytes past the end of a text. What they find there decides nothing: the position only
// grows, and a text matches only if its last edge ends exactly where the text does.
//
//	SI   the text's start        R8   the text's entry in texts
//	R11  the text's end          R9   the number of texts that have matched
//	DI   the literal's start     R10  the edge
//	DX   the value's start       R12  the text's captures
//	CX   the value's end         R13  the bytes in a row of captures
//	BX   the value's token

#define BROADCAST(byte, x, y) \
	MOVL         $byte, AX; \
	VMOVD        AX, x;     \
	VPBROADCASTB x, y

// SPECIAL sets a bit of r for each quote, backslash and control character. Flipping bit 1 moves the quote next to
// the control characters, and flipping bit 7 makes those the lowest bytes in a signed comparison.
#define SPECIAL(address, r) \
	VMOVDQU   address, Y0; \
	VPXOR     Y5, Y0, Y1;  \
	VPCMPEQB  Y6, Y0, Y0;  \
	VPCMPGTB  Y1, Y7, Y1;  \
	VPOR      Y1, Y0, Y0;  \
	VPMOVMSKB Y0, r

// DIGITS counts in AX the digits from CX on, up to 32, and gives the edge up if there is none. The addition takes
// the digits to the ten lowest bytes.
#define DIGITS \
	VPADDB    (CX), Y8, Y0; \
	VPCMPGTB  Y9, Y0, Y0;   \
	VPMOVMSKB Y0, AX;       \
	TZCNTL    AX, AX;       \
	JEQ       otherEdge

// HEX gives the edge up unless the byte at an address is a hexadecimal digit. The mask has a bit for each of those,
// counted from the digit 0.
#define HEX(address) \
	MOVBLZX address, AX;              \
	SUBL    $0x30, AX;                \
	CMPL    AX, $64;                  \
	JAE     otherEdge;                \
	MOVQ    $0x007e0000007e03ff, R14; \
	BTQ     AX, R14;                  \
	JCC     otherEdge

// matchAllAVX2 is declared in matcher_amd64.go.
TEXT ·matchAllAVX2(SB), NOSPLIT, $0-73
	MOVQ  texts_base+8(FP), R8
	MOVQ  captures_base+32(FP), R12
	MOVQ  width+56(FP), R13
	IMULQ $capture__size, R13
	XORL  R9, R9
	MOVB  $0, isAtPageEnd+72(FP)
	BROADCAST(0x82, X5, Y5)
	BROADCAST(0x5c, X6, Y6)
	BROADCAST(0xa1, X7, Y7)
	BROADCAST(0x50, X8, Y8)
	BROADCAST(0x89, X9, Y9)

text:
	CMPQ  R9, texts_len+16(FP)
	JGE   done
	MOVQ  (R8), SI
	MOVQ  8(R8), R11
	TESTQ R11, R11
	JEQ   done
	ADDQ  SI, R11
	MOVQ  SI, DI
	MOVQ  start+0(FP), R10

	// The bytes after the text can be loaded if they are in the page of its last byte.
	LEAQ -1(R11), AX
	ANDL $4095, AX
	CMPL AX, $(4096-const_overreadBytes)
	JLT  tryEdge

	// They can also be loaded if the next text ends in the page after that, as it does among fetched records.
	LEAQ 1(R9), AX
	CMPQ AX, texts_len+16(FP)
	JGE  pageEnd
	CMPQ 32(R8), $0
	JEQ  pageEnd
	MOVQ 24(R8), AX
	ADDQ 32(R8), AX
	DECQ AX
	LEAQ (const_overreadBytes-1)(R11), BX
	XORQ BX, AX
	SHRQ $12, AX
	JEQ  tryEdge

pageEnd:
	MOVB $1, isAtPageEnd+72(FP)

done:
	VZEROUPPER
	MOVQ R9, matched+64(FP)
	RET

otherEdge:
	MOVQ  edge_other(R10), R10
	TESTQ R10, R10
	JEQ   done
	JMP   tryEdge

	// The loop starts a cache line, so that its speed does not depend on where the linker puts it.
	PCALIGN $64

nextEdge:
	MOVQ CX, DI
	MOVQ edge_next(R10), R10

tryEdge:
	MOVBLZX   edge_length(R10), BX
	LEAQ      (DI)(BX*1), DX
	CMPQ      DX, R11
	JHI       otherEdge
	VMOVDQU   (DI), Y0
	VPCMPEQB  edge_literal(R10), Y0, Y0
	VPMOVMSKB Y0, AX
	NOTL      AX
	BZHIL     BX, AX, AX
	JNE       otherEdge
	CMPB      edge_action(R10), $const_readScalar
	JNE       otherAction
	CMPB      (DX), $0x22
	JNE       notString

string:
	MOVL   $const_tokenString, BX
	SPECIAL(1(DX), AX)
	TZCNTL AX, AX
	JCS    longString
	LEAQ   2(DX)(AX*1), CX
	CMPB   -1(CX), $0x22
	JNE    escape

	// Where an edge's values have all had one size, CX is computed from that size. The value is the same, but the
	// processor can go on to the next edge before the scan has ended.
scanned:
	MOVWLZX edge_usualSize(R10), AX
	ADDQ    DX, AX
	CMPQ    AX, CX
	JNE     varies
	MOVQ    AX, CX
	MOVLQSX edge_slot(R10), AX
	CMPL    AX, $const_noSlot
	JEQ     nextEdge
	JGT     capture
	JMP     name

varies:
	MOVW    $0, edge_usualSize(R10)
	MOVLQSX edge_slot(R10), AX
	CMPL    AX, $const_noSlot
	JEQ     nextEdge
	JLT     name

capture:
	IMUL3Q $capture__size, AX, AX
	CMPB   capture_token(R12)(AX*1), $const_tokenAbsent
	JNE    done
	MOVB   BX, capture_token(R12)(AX*1)
	SUBQ   SI, DX
	MOVL   DX, capture_start(R12)(AX*1)

captureEnd:
	MOVQ CX, DI
	SUBQ SI, CX
	MOVL CX, capture_end(R12)(AX*1)
	MOVQ edge_next(R10), R10
	JMP  tryEdge

longString:
	LEAQ 33(DX), CX

	// CX is the first byte of the string that has not been scanned.
restOfString:
	CMPQ   CX, R11
	JAE    otherEdge
	SPECIAL((CX), AX)
	SPECIAL(32(CX), R14)
	SHLQ   $32, R14
	ORQ    R14, AX
	JNE    special
	ADDQ   $64, CX
	JMP    restOfString

special:
	TZCNTQ AX, AX
	LEAQ   1(CX)(AX*1), CX
	CMPB   -1(CX), $0x22
	JEQ    scanned

	// CX is after a backslash or a control character.
escape:
	CMPB    -1(CX), $0x5c
	JNE     otherEdge
	CMPQ    CX, R11
	JAE     otherEdge
	MOVL    $const_tokenEscapedString, BX
	MOVBLZX (CX), AX
	INCQ    CX
	CMPL    AX, $0x75 // u
	JEQ     unicode
	CMPL    AX, $0x22
	JEQ     restOfString
	CMPL    AX, $0x2f
	JEQ     restOfString

	// The mask has a bit for the backslash and for b, f, n, r and t, counted from the backslash.
	SUBL $0x5c, AX
	CMPL AX, $32
	JAE  otherEdge
	MOVL $0x01440441, R14
	BTL  AX, R14
	JCS  restOfString
	JMP  otherEdge

unicode:
	HEX((CX))
	HEX(1(CX))
	HEX(2(CX))
	HEX(3(CX))
	ADDQ $4, CX

	// Such escapes come in runs, for which a branch is quicker than a search.
	CMPB (CX), $0x5c
	JNE  restOfString
	INCQ CX
	JMP  escape

notString:
	CMPB (DX), $0x39
	JHI  word
	MOVQ DX, CX
	CMPB (DX), $0x2d
	JNE  unsigned
	INCQ CX

unsigned:
	DIGITS
	MOVL    $1, BX
	CMPB    (CX), $0x30 // No digit may follow a leading zero.
	CMOVLEQ BX, AX
	ADDQ    AX, CX
	MOVL    $const_tokenInteger, BX
	CMPB    (CX), $0x2e
	JNE     exponent
	INCQ    CX
	CMPQ    CX, R11
	JAE     otherEdge
	DIGITS
	ADDQ    AX, CX
	MOVL    $const_tokenDecimal, BX

exponent:
	MOVBLZX (CX), AX
	ORL     $const_lowerCaseBit, AX
	CMPL    AX, $0x65 // e
	JNE     scanned
	INCQ    CX
	CMPQ    CX, R11
	JAE     otherEdge
	CMPB    (CX), $0x2b
	JEQ     sign
	CMPB    (CX), $0x2d
	JNE     power

sign:
	INCQ CX

power:
	DIGITS
	ADDQ AX, CX
	MOVL $const_tokenDecimal, BX
	JMP  scanned

	// Whether true, false or null comes is hard to predict, so no branch depends on it.
word:
	MOVL    (DX), AX
	XORL    BX, BX
	MOVL    $const_tokenTrue, R14
	CMPL    AX, $0x65757274 // true
	CMOVLEQ R14, BX
	MOVL    $const_tokenNull, R14
	CMPL    AX, $0x6c6c756e // null
	CMOVLEQ R14, BX
	MOVQ    (DX), AX
	SHLQ    $24, AX
	MOVQ    $0x65736c6166000000, R14 // false
	XORL    CX, CX
	CMPQ    AX, R14
	SETEQ   CX
	MOVL    $const_tokenFalse, R14
	CMOVLEQ R14, BX
	LEAQ    4(DX)(CX*1), CX
	TESTL   BX, BX
	JNE     scanned

	MOVL (DX), AX
	SHLL $8, AX
	CMPL AX, $0x4e614e00 // NaN
	JNE  otherEdge
	LEAQ 3(DX), CX
	MOVL $const_tokenNull, BX
	JMP  scanned

otherAction:
	MOVBLZX edge_action(R10), BX
	CMPL    BX, $const_finish
	JNE     unfinished
	CMPQ    DX, R11
	JNE     otherEdge
	INCQ    R9
	ADDQ    $24, R8
	ADDQ    R13, R12
	JMP     text

unfinished:
	MOVQ    DX, CX
	CMPL    BX, $const_continueText
	JEQ     nextEdge
	MOVLQSX edge_slot(R10), AX
	CMPL    BX, $const_openComposite
	JEQ     open
	CMPL    BX, $const_closeComposite
	JEQ     close
	CMPL    BX, $const_skipName
	JNE     otherEdge
	CMPB    (DX), $0x22
	JEQ     string
	JMP     otherEdge

open:
	DECQ DX
	MOVL $const_tokenComposite, BX
	JMP  capture

close:
	IMUL3Q $capture__size, AX, AX
	JMP    captureEnd

	// This is cannotBeSelected.
name:
	MOVQ    edge_selectedNames(R10), R14
	TESTQ   R14, R14
	JEQ     nextEdge
	CMPL    BX, $const_tokenString
	JNE     otherEdge
	MOVQ    CX, AX
	SUBQ    DX, AX
	MOVBLZX 1(DX), BX
	LEAQ    (AX)(BX*2), AX
	MOVBLZX -2(CX), BX
	LEAQ    (AX)(BX*4), AX
	BTQ     AX, R14
	JCC     nextEdge
	JMP     otherEdge
