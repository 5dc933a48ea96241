project('timesync', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 0.59',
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

if cc.get_id() == 'gcc' and cc.version().version_compare('<10')
  # These warn of `byte += 1`, and of designated initializers that hold a compound literal.
  add_project_arguments('-Wno-conversion', '-Wno-missing-field-initializers', language: 'c')
endif

if get_option('relocatable')
  # RPATH, unlike RUNPATH, comes before the LD_LIBRARY_PATH that a cluster's modules set.
  add_project_link_arguments('-Wl,--disable-new-dtags', '-Wl,-rpath,$ORIGIN/../lib/timesync', language: 'c')
endif

# A header of another folder is named from the top, as in "lib/base/util.h".
tree_include = include_directories('.')

threads_dep = dependency('threads')

if get_option('programs')
  math_dep = cc.find_library('m')
  dl_dep = cc.find_library('dl')
  event_dep = dependency('libevent_core', version: '>= 2.1')
  sqlite_dep = dependency('sqlite3', version: '>= 3.26')
  csv_dep = cc.find_library('csv', has_headers: 'csv.h')
  zlib_dep = dependency('zlib')

  systemd_dep = dependency('libsystemd', required: get_option('systemd'))
  yajl_dep = dependency('yajl', required: get_option('trace'))
  libdrm_dep = dependency('libdrm', required: get_option('libdrm'), include_type: 'system')
  vulkan_dep = dependency('vulkan', required: get_option('vulkan'))
  has_every_feature = true
  foreach name, dep : {'systemd': systemd_dep, 'trace': yajl_dep, 'libdrm': libdrm_dep, 'vulkan': vulkan_dep}
    add_project_arguments('-DHAVE_@0@=@1@'.format(name.to_upper(), dep.found().to_int()), language: 'c')
    summary(name, dep.found(), section: 'Features', bool_yn: true)
    has_every_feature = has_every_feature and dep.found()
  endforeach
  # Their drivers need only the headers.
  libdrm_dep = libdrm_dep.partial_dependency(compile_args: true, includes: true)
  vulkan_dep = vulkan_dep.partial_dependency(compile_args: true, includes: true)

  cmocka_dep = dependency('cmocka',
    required: get_option('tests').require(has_every_feature, error_message: 'the tests need every feature'))
endif

subdir('lib')

if get_option('programs')
  subdir('agents')
  subdir('drivers')
  subdir('daemon')
  subdir('cli')
  if systemd_dep.found()
    subdir('systemd')
  endif
  subdir('docs')
  subdir('examples')
  if cmocka_dep.found()
    subdir('tests')
  endif
endif

subdir('lib/python')
