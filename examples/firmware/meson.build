mps2_script = meson.current_source_dir() / 'mps2.ld'
mps2_args = ['-mthumb', '-T', mps2_script, '-I' + meson.current_source_dir(), '-lgcc']
mps2_files = files('mps2.h', 'mps2.ld')
mps2_startup = files('startup.c')
ram_script = files('ram.ld')
ram_args = ['-T', meson.current_source_dir() / 'ram.ld', '-Wl,--no-warn-rwx-segments']

if arm_cc.found()
  example_firmware = custom_target('example-firmware', output: 'firmware.elf',
    input: ['main.c', mps2_startup, agent_core_sources, agent_dwt_sources],
    command: [arm_cc, '-mcpu=cortex-m3', firmware_args, mps2_args, '-e', 'reset_handler'],
    depend_files: [firmware_headers, mps2_files], build_by_default: true)
  example_firmware_r5 = custom_target('example-firmware-r5', output: 'firmware-r5.elf',
    input: ['main.c', 'integrator_startup.c', agent_core_sources, agent_armv7_sources],
    command: [arm_cc, '-mcpu=cortex-r5', '-marm', firmware_args, ram_args, '-Ttext=0', '-lgcc'],
    depend_files: [firmware_headers, ram_script, 'integrator.h'], build_by_default: true)
endif
