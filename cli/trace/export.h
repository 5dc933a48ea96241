#pragma once

int trace_export_main(int argc, char **argv);
