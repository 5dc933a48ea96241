/* The Cortex-R5's vectors. QEMU loads the image into cleared RAM, so there is nothing to copy. */
#include "integrator.h"

void dispatch_interrupt(void);

void dispatch_interrupt(void)
{
	if (IRQ_STATUS & IRQ_UART)
		uart_handler();
	if (IRQ_STATUS & IRQ_TIMER) {
		TIMER_CLEAR_INTERRUPT = 1;
		systick_handler();
	}
}

__asm__(".section .vectors, \"ax\"\n"
	".global reset\n"
	"reset: b 3f\n"
	".rept 5\n"
	"1: b 1b\n"
	".endr\n"
	"sub lr, #4\n"
	"push {r0-r3, r12, lr}\n"
	"bl dispatch_interrupt\n"
	"ldm sp!, {r0-r3, r12, pc}^\n"
	/* Low vectors; then a stack for IRQ mode, and one for supervisor mode. */
	"3: mrc p15, 0, r0, c1, c0, 0\n"
	"bic r0, #0x2000\n"
	"mcr p15, 0, r0, c1, c0, 0\n"
	"cps #0x12\n"
	"ldr sp, =stack_top\n"
	"cps #0x13\n"
	"ldr sp, =stack_top - 4096\n"
	"b main\n"
	".ltorg\n"
	".text");
