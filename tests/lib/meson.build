lib_rig = static_library('lib-rig', 'rig.c', dependencies: [check_dep, daemon_dep])

foreach name : ['slope', 'convert', 'place', 'epochs', 'batch', 'history', 'file', 'page']
  test('lib ' + name,
    executable('test_' + name, 'test_@0@.c'.format(name),
      link_with: lib_rig, dependencies: [check_dep, daemon_dep]),
    suite: ['lib', 'single-threaded'], protocol: 'tap', env: test_env, timeout: 120)
endforeach

test('lib vector', executable('vector_check', 'vector_check.c', dependencies: lib_internal_dep),
  suite: 'lib')

neon_compiler = find_program('aarch64-linux-gnu-gcc', required: get_option('tests'))
neon_emulator = find_program('qemu-aarch64', required: get_option('tests'))
if neon_compiler.found() and neon_emulator.found()
  neon_check = custom_target('vector_check_aarch64',
    input: ['vector_check.c', '../../lib/timeline/vector_neon.c'], output: 'vector_check_aarch64',
    command: [neon_compiler, '-static', '-O2', '-fwrapv', '-Wall', '-Wextra', '-Wconversion',
      '-Wno-unused-parameter', '-Werror', '-D_GNU_SOURCE',
      '-I' + meson.project_source_root() / 'include', '-I' + meson.project_source_root(),
      '@INPUT@', '-o', '@OUTPUT@'])
  test('lib vector on NEON', neon_emulator, args: neon_check, suite: ['lib', 'heavy'])
endif

live_client = executable('live_client', 'live_client.c',
  include_directories: [include_directories('../support'), tree_include],
  dependencies: [cmocka_dep, libtimesync_dep, threads_dep])
host_program = executable('host_program', 'host_program.c',
  include_directories: [include_directories('../support'), tree_include],
  dependencies: [cmocka_dep, libtimesync_dep, threads_dep, dl_dep])
plugin = shared_module('plugin', 'plugin.c', include_directories: public_include,
  link_with: libtimesync.get_static_lib(), link_args: '-Wl,-Bsymbolic', dependencies: threads_dep)
test('lib live', python, args: [pytest_args, files('test_live.py')],
  depends: [live_client, host_program, plugin, daemon_exe, cli_exe, example_convert],
  suite: 'lib', env: test_env, timeout: 180)

test('lib refusals', python, args: [pytest_args, files('test_refusals.py')], depends: cli_exe,
  suite: 'lib', env: test_env, timeout: 120)
