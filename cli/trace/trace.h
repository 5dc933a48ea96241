/* The subcommands of `timesync trace`, which take arguments as those in commands.h do. */
#pragma once

int trace_check_main(int argc, char **argv);
int trace_repair_main(int argc, char **argv);
int trace_merge_main(int argc, char **argv);
int trace_retime_main(int argc, char **argv);
