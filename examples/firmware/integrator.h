/* What the example needs of its other board, Arm's Integrator/CP with a Cortex-R5, as QEMU has it.
 */
#ifndef INTEGRATOR_H
#define INTEGRATOR_H

#include <stdint.h>

#include "timesync_interrupts.h"

#define CORE_HZ 1000000000u

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x16000000)
#define UART_FLAGS REGISTER(0x16000018)
#define UART_BAUD_DIVIDER REGISTER(0x16000024)
#define UART_FORMAT REGISTER(0x1600002c)
#define UART_CONTROL REGISTER(0x16000030)
#define UART_INTERRUPTS REGISTER(0x16000038)
#define TIMER_LOAD REGISTER(0x13000100)
#define TIMER_CONTROL REGISTER(0x13000108)
#define TIMER_CLEAR_INTERRUPT REGISTER(0x1300010c)
#define IRQ_STATUS REGISTER(0x14000000)
#define IRQ_ENABLE REGISTER(0x14000008)

#define UART_HZ 14745600u
#define UART_RX_EMPTY 0x10u
#define UART_TX_FULL 0x20u
#define UART_8N1_WITH_FIFO 0x70u
#define UART_ENABLE_BOTH_WAYS 0x301u
#define UART_RX_AND_TIMEOUT 0x50u
#define TIMER_HZ 1000000u
#define TIMER_PERIODIC_WITH_INTERRUPT 0xe2u
#define IRQ_UART (1u << 1)
#define IRQ_TIMER (1u << 6)

/* The application defines these, and integrator_startup.c calls them. */
int main(void);
void uart_handler(void);
void systick_handler(void);

static inline void board_start_interrupts(uint32_t baud, uint32_t systick_hz)
{
	UART_BAUD_DIVIDER = UART_HZ / 16 / baud;
	UART_FORMAT = UART_8N1_WITH_FIFO;
	UART_CONTROL = UART_ENABLE_BOTH_WAYS;
	UART_INTERRUPTS = UART_RX_AND_TIMEOUT;
	TIMER_LOAD = TIMER_HZ / systick_hz;
	TIMER_CONTROL = TIMER_PERIODIC_WITH_INTERRUPT;
	IRQ_ENABLE = IRQ_UART | IRQ_TIMER;
	__asm__ volatile("cpsie i" : : : "memory");
}

/* A handler that also sends must not get in between the test and the write. */
static inline void uart_put(uint8_t byte)
{
	for (uint32_t full = 1; full;) {
		unsigned long state = timesync_mask_interrupts();

		full = UART_FLAGS & UART_TX_FULL;
		if (!full)
			UART_DATA = byte;
		timesync_restore_interrupts(state);
	}
}

/* -1 if nothing has come. */
static inline int uart_get(void)
{
	return UART_FLAGS & UART_RX_EMPTY ? -1 : (int)(UART_DATA & 0xff);
}

#endif
