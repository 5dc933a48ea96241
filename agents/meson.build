agent_include = include_directories('.')
agent_core_sources = files('timesync_agent.c', 'timesync_link.c')
agent_dwt_sources = files('timesync_dwt.c')
agent_armv7_sources = files('timesync_armv7_pmu.c', 'timesync_armv7_events.c')
agent_power5p_sources = files('timesync_power5p.c', 'timesync_power5p_allocate.c',
  'timesync_power5p_check.c')

# The parts of the firmware that the host shares, and the host's side of the link.
agents_host_dep = declare_dependency(
  link_with: static_library('agents_host',
    'timesync_link.c', 'timesync_armv7_events.c', 'timesync_power5p_allocate.c',
    'timesync_power5p_check.c', 'host/event_catalog.c', 'host/event_names.c', 'host/link_stream.c',
    dependencies: lib_internal_dep),
  include_directories: [agent_include, tree_include])

# Firmware projects compile these themselves.
install_subdir('.', install_dir: get_option('datadir') / 'timesync' / 'agents',
  strip_directory: true, exclude_directories: ['host'], exclude_files: ['meson.build'])

# For the example and the tests: custom_target(command: [arm_cc, firmware_args, ...]).
arm_cc = find_program('arm-none-eabi-gcc', required: get_option('tests'))
firmware_headers = files('timesync_agent.h', 'timesync_armv7_events.h', 'timesync_armv7_pmu.h',
  'timesync_dwt.h', 'timesync_interrupts.h', 'timesync_link.h', 'timesync_power5p.h',
  'timesync_power5p_code.h', 'timesync_power5p_events.h', 'timesync_queue.h')
firmware_args = ['-std=c99', '-Os', '-g', '-ffreestanding', '-nostdlib',
  '-Wall', '-Wextra', '-Wpedantic', '-Wconversion', '-Wshadow', get_option('werror') ? '-Werror' : [],
  '-I' + meson.current_source_dir(), '-o', '@OUTPUT@', '@INPUT@']
