driver_sources = files(
  'ascend.c',
  'ascend_sandbox.c',
  'host.c',
  'mmio.c',
  'mmio_mapping.c',
  'nvidia.c',
  'nvidia_rm.c',
  'ptp.c',
  'sim.c',
  'sim_model.c',
  'table.c',
)
if not (libdrm_dep.found() and vulkan_dep.found())
  driver_sources += files('not_built.c')
endif
if libdrm_dep.found()
  driver_sources += files('amdgpu.c')
endif
if vulkan_dep.found()
  driver_sources += files('vulkan.c')
endif
subdir('agent')
subdir('common')

driver_deps = [lib_internal_dep, math_dep, dl_dep, agents_host_dep, libdrm_dep, vulkan_dep]

drivers_dep = declare_dependency(
  link_whole: static_library('drivers', driver_sources, dependencies: driver_deps),
  dependencies: driver_deps)
