/* The stubs that stub.h describes, and dlsym(). MPI functions take only integers and pointers. */
#include "client/advise/functions.h"
#include "client/mpi/functions.h"

.macro begin name
    .globl \name
    .type \name, %function
    .balign 16
\name:
.endm

#if defined(__x86_64__)

.macro jump_through slot
    lea \slot(%rip), %r11
    jmp *(%r11) /* V2, pairs with V1 in preload.c: every load acquires here. */
.endm

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
.endm

    .text
first_call: /* r11 is the slot. */
    .cfi_startproc
    .irp register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax
    save \register
    .endr
    mov %r11, %rdi
    mov 56(%rsp), %rsi
    call lg_stub_resolve
    mov %rax, %r11
    .irp register, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi
    restore \register
    .endr
    jmp *%r11
    .cfi_endproc

begin dlsym
    .cfi_startproc
    mov (%rsp), %rdx
    save %rdi
    save %rsi
    save %rdx
    call lg_stub_lookup
    restore %rsi
    restore %rsi
    restore %rdi
    test %rdx, %rdx
    jz 1f
    jmp *%rdx
1:  ret
    .cfi_endproc
    .size dlsym, . - dlsym

#elif defined(__aarch64__)

.macro jump_through slot
    adrp x16, \slot
    add x16, x16, :lo12:\slot
    ldar x17, [x16] /* V2, pairs with V1 in preload.c */
    br x17
.endm

.macro enter bytes
    .cfi_startproc
    stp x29, x30, [sp, -\bytes]!
    .cfi_def_cfa_offset \bytes
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
.endm

.macro leave bytes
    ldp x29, x30, [sp], \bytes
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
.endm

    .text
first_call: /* x16 is the slot. */
    enter 80
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    mov x0, x16
    mov x1, x30
    bl lg_stub_resolve
    mov x17, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    leave 80
    br x17
    .cfi_endproc

begin dlsym
    enter 32
    stp x0, x1, [sp, 16]
    mov x2, x30
    bl lg_stub_lookup
    mov x17, x1
    cbz x17, 1f
    ldp x0, x1, [sp, 16]
1:  leave 32
    cbz x17, 2f
    br x17
2:  ret
    .cfi_endproc
    .size dlsym, . - dlsym

#else
#error "lugger's preload has trampolines for x86-64 and aarch64 only"
#endif

.macro stub name, symbol
    .section .rodata
.Lsymbol_\name:
    .asciz "\symbol"
    .data
.Lslot_\name:
    .quad first_call, .Lcode_\name, .Lsymbol_\name
    .text
begin \name
.Lcode_\name:
    .cfi_startproc
    jump_through .Lslot_\name
    .cfi_endproc
    .size \name, . - \name
.endm

/* The layers' lists may overlap. */
.macro function name
.ifndef MPI_\name
    stub MPI_\name, MPI_\name
    stub PMPI_\name, PMPI_\name
    stub lg_direct_\name, PMPI_\name
.endif
.endm

.macro mark section, name
    \section
    .balign 8
    .globl \name
\name:
.endm

#define STUBS(name) function name;

mark .data, lg_functions
mark .text, lg_stub_code
LG_MPI_FUNCTIONS(STUBS)
LG_ADVISE_FUNCTIONS(STUBS)
mark .text, lg_stub_code_end
mark .data, lg_functions_end

    .section .note.GNU-stack, "", %progbits
