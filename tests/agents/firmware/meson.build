test_firmware_files = [firmware_headers, mps2_files, ram_script, files('board.h')]

# The core and the DWT port, and nothing else.
dwt_images = {}
foreach cpu, args : {
  'm3': '-mcpu=cortex-m3',
  'm4': '-mcpu=cortex-m4',
  'm7': '-mcpu=cortex-m7',
  'm33': '-mcpu=cortex-m33',
  # Unicorn has no Cortex-M55, so these are an M33's instructions with Clang's macros for an M55.
  'm33-as-m55': ['-mcpu=cortex-m33', '-U__ARM_ARCH_8M_MAIN__', '-D__ARM_ARCH_8_1M_MAIN__'],
}
  dwt_images += {cpu: custom_target('dwt-' + cpu, output: 'dwt-@0@.elf'.format(cpu),
    input: [agent_core_sources, agent_dwt_sources], depend_files: test_firmware_files,
    command: [arm_cc, args, firmware_args, mps2_args, '-e', '0'])}
endforeach

board_images = [custom_target('board-m0', output: 'm0.elf',
  input: ['main.c', 'cortex_m0.c', mps2_startup, agent_core_sources, agent_dwt_sources],
  command: [arm_cc, '-mcpu=cortex-m0', firmware_args, mps2_args, '-e', 'reset_handler'],
  depend_files: test_firmware_files)]

foreach name, prescale : {'fast': '0', '32khz': '762'}
  board_images += custom_target('board-tasks-' + name, output: 'tasks-@0@.elf'.format(name),
    input: ['tasks.c', mps2_startup, agent_core_sources], depend_files: test_firmware_files,
    command: [arm_cc, '-mcpu=cortex-m3', '-DPRESCALE=' + prescale, firmware_args, mps2_args,
      '-e', 'reset_handler'])
endforeach

foreach name, args : {
  'r5': ['-mcpu=cortex-r5', '-marm', '-DBOARD_INTEGRATOR', '-Ttext=0'],
  'r5-divided': ['-mcpu=cortex-r5', '-marm', '-DBOARD_INTEGRATOR', '-DDIVIDE_BY_64=true', '-Ttext=0'],
  'a9': ['-mcpu=cortex-a9', '-marm', '-DBOARD_VEXPRESS', '-Ttext=0x60010000'],
  'pmceid': ['-mcpu=cortex-a15', '-marm', '-Ttext=0x40100000'],
}
  board_images += custom_target('board-' + name, output: name + '.elf',
    input: ['main.c', 'armv7.c', agent_core_sources, agent_armv7_sources],
    command: [arm_cc, args, firmware_args, ram_args], depend_files: test_firmware_files)
endforeach

power5p_elf = custom_target('board-power5p-elf', output: 'power5p.elf',
  input: ['main.c', 'power5p.c', agent_core_sources, agent_power5p_sources],
  command: [power_cc, '-mcpu=power5+', '-mabi=elfv2', '-msoft-float', '-mno-altivec', '-fno-pie',
    '-no-pie', '-static', firmware_args, ram_args, '-Ttext=0', '-Wl,--build-id=none'],
  depend_files: test_firmware_files)
board_images += custom_target('board-power5p', output: 'power5p.bin', input: power5p_elf,
  command: [power_objcopy, '-O', 'binary', '@INPUT@', '@OUTPUT@'])

# Never built. It tells clang-tidy and editors where these files find their headers.
static_library('firmware_flags', 'main.c', 'armv7.c', 'cortex_m0.c', 'power5p.c', 'tasks.c', mps2_startup,
  '../../../examples/firmware/main.c', '../../../examples/firmware/integrator_startup.c',
  c_args: '-DPRESCALE=0', build_by_default: false,
  include_directories: [agent_include, '../../../examples/firmware'])
