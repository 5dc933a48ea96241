project('timesync', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTIMESYNC_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion', '-Wsign-conversion', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
    '-Wformat=2', '-Wundef', '-Wvla', '-Wno-unused-parameter', '-Wno-format-truncation',
    # Fences pair with readers in other processes, which ThreadSanitizer cannot see anyway.
    '-Wno-tsan',
    # Estimates must not depend on whether the compiler fuses a multiply and an add.
    '-ffp-contract=off',
    '-fno-plt'),
  language: 'c')

# A header of another folder is named from the top, as in "lib/base/util.h".
tree_include = include_directories('.')

threads_dep = dependency('threads')
subdir('lib')

if get_option('programs')
  math_dep = cc.find_library('m')
  dl_dep = cc.find_library('dl')
  event_dep = dependency('libevent_core', version: '>= 2.1')
  sqlite_dep = dependency('sqlite3', version: '>= 3.32')
  systemd_dep = dependency('libsystemd')
  yajl_dep = dependency('yajl')
  csv_dep = cc.find_library('csv', has_headers: 'csv.h')
  zlib_dep = dependency('zlib')
  cmocka_dep = dependency('cmocka', required: get_option('tests'))

  subdir('agents')
  subdir('drivers')
  subdir('daemon')
  subdir('cli')
  subdir('systemd')
  subdir('docs')
  subdir('examples')
  if cmocka_dep.found()
    subdir('tests')
  endif
endif

subdir('lib/python')
