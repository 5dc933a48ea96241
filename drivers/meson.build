driver_sources = files(
  'amdgpu.c',
  'ascend.c',
  'host.c',
  'nvidia.c',
  'ptp.c',
  'sim.c',
  'sim_model.c',
  'table.c',
  'vulkan.c',
)
subdir('agent')
subdir('common')

driver_deps = [lib_internal_dep, math_dep, dl_dep, agents_host_dep,
  dependency('libdrm', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  dependency('vulkan').partial_dependency(compile_args: true, includes: true)]

drivers_dep = declare_dependency(
  link_whole: static_library('drivers', driver_sources, dependencies: driver_deps),
  dependencies: driver_deps)
