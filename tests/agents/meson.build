agent_core_dep = declare_dependency(sources: files('../../agents/timesync_agent.c'),
  dependencies: [agents_host_dep, lib_internal_dep])

standin_board = executable('standin-board', 'standin_board.c', dependencies: agent_core_dep)

foreach name, extra : {'core': agent_core_dep, 'link': agents_host_dep, 'events': agents_host_dep,
                       'driver': drivers_dep}
  test(name, executable('test_' + name, 'test_@0@.c'.format(name), dependencies: [check_dep, extra]),
    protocol: 'tap', env: test_env, depends: standin_board, timeout: 120, suite: 'agents')
endforeach

# Only so that it is compiled and checked with the rest.
static_library('fuzz_link', 'fuzz_link.c', dependencies: agents_host_dep)

if python.found()
  foreach name : ['events_command', 'standin']
    test(name, python, args: [pytest_args, files('test_@0@.py'.format(name))], env: test_env,
      depends: standin_board, timeout: 300, suite: 'agents')
  endforeach
endif

power_cc = find_program('powerpc64-linux-gnu-gcc', required: get_option('tests'))
power_objcopy = find_program('powerpc64-linux-gnu-objcopy', required: get_option('tests'))
qemu_arm = find_program('qemu-system-arm', required: get_option('tests'))
qemu_power = find_program('qemu-system-ppc64', required: get_option('tests'))
unicorn_dep = dependency('unicorn', include_type: 'system', required: get_option('tests'))
foreach tool : [arm_cc, power_cc, power_objcopy, qemu_arm, qemu_power, unicorn_dep, python]
  if not tool.found()
    subdir_done()
  endif
endforeach

subdir('firmware')

dwt_machine_dep = declare_dependency(dependencies: [unicorn_dep, lib_internal_dep],
  link_with: static_library('dwt_machine', 'dwt_machine.c',
    dependencies: [unicorn_dep, lib_internal_dep]))
dwt_board = executable('dwt-board', 'dwt_board.c', dependencies: dwt_machine_dep)
test_dwt = executable('test_dwt', 'test_dwt.c', include_directories: agent_include,
  dependencies: [check_dep, dwt_machine_dep, agents_host_dep])
foreach cpu, image : dwt_images
  test('dwt-' + cpu, test_dwt, args: image, protocol: 'tap', env: test_env, timeout: 120,
    suite: ['agents', 'heavy'])
endforeach

test('boards', python, args: [pytest_args, files('test_boards.py')], env: test_env,
  depends: [board_images, dwt_board, dwt_images['m4'], example_firmware, example_firmware_r5,
    example_requests], timeout: 600,
  suite: ['agents', 'heavy'])
