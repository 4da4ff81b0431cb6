#include "go_asm.h"
#include "textflag.h"

#define ARG(n, register) MOVQ (Step_args+8*n)(BX), register; MOVQ (register), register

// func Run(first *Step)
// A child starts in the middle of this, on its parent's stack, and never uses it.
TEXT ·Run(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ first+0(FP), BX

step:
	TESTQ BX, BX
	JZ    done
	ARG(0, DI)
	ARG(1, SI)
	ARG(2, DX)
	ARG(3, R10)
	ARG(4, R8)
	ARG(5, R9)
	MOVQ  Step_trap(BX), AX
	SYSCALL
	MOVQ  Step_cases(BX), SI
	MOVQ  (Step_cases+8)(BX), CX

search:
	TESTQ CX, CX
	JZ    store
	CMPQ  AX, branch_result(SI)
	JEQ   match
	ADDQ  $branch__size, SI
	DECQ  CX
	JMP   search

match:
	MOVQ branch_next(SI), BX
	JMP  step

store:
	MOVQ AX, Step_result(BX)
	CMPQ AX, $-const_maxErrno
	JCC  failed
	MOVQ Step_next(BX), BX
	JMP  step

failed:
	MOVQ Step_kind(BX), CX
	MOVQ CX, ·failure+Packet_Kind(SB)
	MOVQ AX, ·failure+Packet_Value(SB)
	MOVQ Step_failed(BX), BX
	JMP  step

done:
	RET

// func callOnStack(top unsafe.Pointer, loop func(unsafe.Pointer), state unsafe.Pointer)
// R14 is the goroutine, whose third word is the limit that functions check the stack against.
TEXT ·callOnStack(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ top+0(FP), BX
	MOVQ loop+8(FP), DX
	MOVQ state+16(FP), AX
	MOVQ $0, 16(R14)
	MOVQ BX, SP
	MOVQ (DX), BX
	CALL BX
	UNDEF
