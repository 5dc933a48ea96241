/* Opens the serial port, other character device or Unix socket of a board. */
#pragma once

#include "drivers/common/spec.h"

#define BAUD_TOLERANCE_PERCENT 3

struct agent_port {
	int fd; /* non-blocking */
	bool is_socket;
	bool is_terminal;
	uint32_t baud; /* 0 for any but a terminal, unless the user says that a UART lies behind it
			*/
};

int agent_port_open(struct agent_port *port, const struct device_spec *spec,
		    struct problem *problem);
void agent_port_close(struct agent_port *port);
