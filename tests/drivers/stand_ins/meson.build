# They play the part of vendors' libraries and of the kernel, which are not instrumented either.
stand_in_settings = {
  'include_directories': tree_include,
  'dependencies': [math_dep, threads_dep],
  'override_options': ['b_sanitize=none'],
}
stand_ins = [
  shared_library('ascend_hal', 'ascend_hal.c', kwargs: stand_in_settings),
  shared_library('ascend_other_hal', 'ascend_other_hal.c', kwargs: stand_in_settings),
  shared_library('cuda', 'cuda.c', soversion: 1, kwargs: stand_in_settings),
  shared_library('cupti', 'cupti.c', link_args: '-ldl', kwargs: stand_in_settings),
  shared_library('kernel', 'kernel.c', 'nvidia_page.c', c_args: '-fno-strict-aliasing',
    link_args: '-ldl', kwargs: stand_in_settings),
  shared_library('registers', 'registers.c', link_args: '-ldl', kwargs: stand_in_settings),
  shared_library('vulkan', 'vulkan.c', soversion: 1, kwargs: stand_in_settings),
]
