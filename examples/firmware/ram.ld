/* An image that the emulator loads into cleared RAM, at the address that -Ttext gives. */
ENTRY(reset)

SECTIONS {
	.text : { KEEP(*(.vectors)) *(.text* .sfpr .rodata*) }
	/* On a page of its own, or each write has QEMU translate the code again. */
	.data ALIGN(4096) : { *(.data*) }
	.got : ALIGN(256) { *(.got .toc) }
	.bss : { *(.bss*) }
	stack_top = ALIGN(4096) + 16K;
	/DISCARD/ : { *(.ARM.exidx* .eh_frame*) }
}
