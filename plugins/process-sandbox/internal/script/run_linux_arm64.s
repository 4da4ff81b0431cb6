#include "go_asm.h"
#include "textflag.h"

#define ARG(n, register) MOVD (Step_args+8*n)(R9), register; MOVD (register), register

// func Run(first *Step)
// A child starts in the middle of this, on its parent's stack, and never uses it.
TEXT ·Run(SB), NOSPLIT|NOFRAME, $0-8
	MOVD first+0(FP), R9

step:
	CBZ  R9, done
	ARG(0, R0)
	ARG(1, R1)
	ARG(2, R2)
	ARG(3, R3)
	ARG(4, R4)
	ARG(5, R5)
	MOVD Step_trap(R9), R8
	SVC
	MOVD Step_cases(R9), R1
	MOVD (Step_cases+8)(R9), R2

search:
	CBZ  R2, store
	MOVD branch_result(R1), R3
	CMP  R3, R0
	BEQ  match
	ADD  $branch__size, R1
	SUB  $1, R2
	B    search

match:
	MOVD branch_next(R1), R9
	B    step

store:
	MOVD R0, Step_result(R9)
	CMN  $const_maxErrno, R0
	BCS  failed
	MOVD Step_next(R9), R9
	B    step

failed:
	MOVD Step_kind(R9), R1
	MOVD $·failure(SB), R2
	MOVD R1, Packet_Kind(R2)
	MOVD R0, Packet_Value(R2)
	MOVD Step_failed(R9), R9
	B    step

done:
	RET

// func callOnStack(top unsafe.Pointer, loop func(unsafe.Pointer), state unsafe.Pointer)
// The goroutine's third word is the limit that functions check the stack against.
TEXT ·callOnStack(SB), NOSPLIT|NOFRAME, $0-24
	MOVD top+0(FP), R1
	MOVD loop+8(FP), R26
	MOVD state+16(FP), R0
	MOVD ZR, 16(g)
	MOVD R1, RSP
	MOVD (R26), R1
	CALL (R1)
	UNDEF
