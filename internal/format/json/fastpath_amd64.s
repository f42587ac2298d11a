#include "go_asm.h"
#include "textflag.h"

// A value's loads take up to 65 bytes, and so may run past the end of data. That is
// harmless within the page that data ends in, since the bytes past the end are never used.
//
//	SI   data                 R8   the first index at which no value may start
//	DI   the member's start   R9   the length of data
//	DX   its value's start    R10  its expectedMember
//	CX   its value's end      R11  the end of the expected members
//	BX   its value's token    R12  the captures
//	R13  inside an unwanted object: the member that holds it, or else 0

#define BROADCAST(byte, x, y) \
	MOVL         $byte, AX; \
	VMOVD        AX, x;     \
	VPBROADCASTB x, y

// SPECIAL sets a bit of r for each quote, backslash, control character and byte that is not
// ASCII. Flipping bit 1 moves the quote next to the control characters, and the comparison is signed.
#define SPECIAL(address, r) \
	VMOVDQU   address, Y0; \
	VPXOR     Y5, Y0, Y1;  \
	VPCMPEQB  Y6, Y0, Y0;  \
	VPCMPGTB  Y1, Y7, Y1;  \
	VPOR      Y1, Y0, Y0;  \
	VPMOVMSKB Y0, r

// matchMembersAVX2 is declared in fastpath_amd64.go. It must agree with matchMembersPortable.
TEXT ·matchMembersAVX2(SB), NOSPLIT, $16-97
	MOVQ    data_base+0(FP), SI
	MOVQ    data_len+8(FP), R9
	MOVQ    i+24(FP), DI
	MOVQ    expected_base+32(FP), R10
	MOVQ    expected_len+40(FP), R11
	IMULQ   $expectedMember__size, R11
	ADDQ    R10, R11
	MOVQ    captures_base+56(FP), R12
	XORQ    R13, R13
	LEAQ    -1(SI)(R9*1), R8
	ORQ     $4095, R8
	SUBQ    SI, R8
	SUBQ    $63, R8
	CMPQ    R8, R9
	CMOVQGT R9, R8
	BROADCAST(0x02, X5, Y5)
	BROADCAST(0x5c, X6, Y6)
	BROADCAST(0x21, X7, Y7)
	BROADCAST(0x46, X8, Y8) // takes the digits to the ten highest bytes, and the others below
	BROADCAST(0x75, X9, Y9)

member:
	CMPQ    R10, R11
	JAE     beforeMember
	MOVLQSX expectedMember_length(R10), DX
	TESTQ   DX, DX
	JZ      beforeMember
	ADDQ    DI, DX
	CMPQ    DX, R8
	JGE     beforeMember

	VMOVDQU   (SI)(DI*1), Y0
	VPCMPEQB  expectedMember_text(R10), Y0, Y0
	VPMOVMSKB Y0, AX
	ANDNL     expectedMember_mask(R10), AX, AX
	JNZ       beforeMember

	MOVBLZX (SI)(DX*1), AX
	CMPL    AX, $0x22
	JNE     notString
	MOVQ    DX, CX

plain:
	SPECIAL(1(SI)(CX*1), AX)
	SPECIAL(33(SI)(CX*1), BX)
	SHLQ   $32, BX
	ORQ    BX, AX
	JZ     longString
	TZCNTQ AX, AX
	LEAQ   2(CX)(AX*1), CX
	CMPB   -1(SI)(CX*1), $0x22
	JNE    beforeValue
	MOVL   $const_tokenString, BX

ended:
	CMPQ    CX, R9
	JGE     beforeValue
	MOVBLZX (SI)(CX*1), AX
	CMPL    AX, $0x2c
	JEQ     separated
	CMPL    AX, $0x7d
	JNE     beforeValue

separated:
	MOVLQSX expectedMember_capture(R10), R14
	CMPQ    R14, $const_noCapture
	JEQ     next
	JLT     beforeValue // hasDescendants
	IMULQ   $capture__size, R14
	MOVB    BX, capture_token(R12)(R14*1)
	MOVL    DX, capture_start(R12)(R14*1)
	MOVL    CX, capture_end(R12)(R14*1)

next:
	LEAQ  1(CX), DI
	ADDQ  $expectedMember__size, R10
	CMPL  AX, $0x2c
	JEQ   member
	TESTQ R13, R13
	JZ    afterObject

	// The unwanted object has ended, and with it a value of the outer one.
	MOVQ R13, R10
	MOVQ outerEnd-8(SP), R11
	MOVQ outerValue-16(SP), DX
	XORQ R13, R13
	MOVQ DI, CX
	JMP  ended

longString:
	ADDQ $64, CX
	CMPQ CX, R8
	JLT  plain
	JMP  beforeValue

notString:
	CMPL AX, $0x39
	JA   notNumber

	// With no digit the value ends where it starts, and no separator may pass for it.
	VPADDB    (SI)(DX*1), Y8, Y0
	VPCMPGTB  Y9, Y0, Y0
	VPMOVMSKB Y0, CX
	NOTL      CX
	TZCNTL    CX, CX
	JZ        beforeValue
	MOVL      $1, BX
	CMPL      AX, $0x30 // no digit may follow a leading zero
	CMOVLEQ   BX, CX
	ADDQ      DX, CX
	MOVL      $const_tokenInteger, BX
	JMP       ended

notNumber:
	CMPL AX, $0x7b
	JEQ  object

	// Whether true, false or null comes is hard to predict, so no branch depends on it.
	MOVL    (SI)(DX*1), AX
	XORL    BX, BX
	MOVL    $const_tokenTrue, R14
	CMPL    AX, $0x65757274 // true
	CMOVLEQ R14, BX
	MOVL    $const_tokenNull, R14
	CMPL    AX, $0x6c6c756e // null
	CMOVLEQ R14, BX
	MOVQ    (SI)(DX*1), AX
	SHLQ    $24, AX
	MOVQ    $0x65736c6166000000, R14 // false
	XORL    CX, CX
	CMPQ    AX, R14
	SETEQ   CX
	MOVL    $const_tokenFalse, R14
	CMOVLEQ R14, BX
	LEAQ    4(DX)(CX*1), CX
	TESTL   BX, BX
	JNZ     ended
	JMP     beforeValue

object:
	// The members of an unwanted object have no unwanted objects of their own.
	MOVQ  expectedMember_unwanted(R10), AX
	TESTQ AX, AX
	JZ    beforeValue
	MOVQ  R10, R13
	MOVQ  R11, outerEnd-8(SP)
	MOVQ  DX, outerValue-16(SP)
	MOVQ  node_expected(AX), R10
	MOVQ  (node_expected+8)(AX), R11
	IMULQ $expectedMember__size, R11
	ADDQ  R10, R11
	LEAQ  1(DX), DI
	JMP   member

afterObject:
	MOVB $const_afterObject, at+96(FP)
	JMP  stopped

beforeMember:
	MOVB $const_beforeMember, at+96(FP)
	JMP  leave

beforeValue:
	MOVB $const_beforeValue, at+96(FP)
	MOVQ DX, DI

leave:
	TESTQ R13, R13
	JZ    stopped
	MOVQ  R13, R10
	MOVQ  outerValue-16(SP), DI
	MOVB  $const_beforeValue, at+96(FP)

stopped:
	VZEROUPPER
	MOVQ DI, stop+80(FP)
	SUBQ expected_base+32(FP), R10
	SHRQ $const_expectedMemberBits, R10
	MOVQ R10, matched+88(FP)
	RET
