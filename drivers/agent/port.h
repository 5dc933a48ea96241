/* Opens the serial port or Unix socket of a board. */
#pragma once

#include "drivers/common/spec.h"

struct agent_port {
	int fd; /* non-blocking */
	bool is_socket;
	uint32_t baud; /* 0 for a socket, unless the user says that a UART lies behind it */
};

int agent_port_open(struct agent_port *port, const struct device_spec *spec,
		    struct problem *problem);
void agent_port_close(struct agent_port *port);
