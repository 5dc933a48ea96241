cuda_example = executable('globaltimer', 'globaltimer.c', 'gpu.c',
  dependencies: [libtimesync_dep, dl_dep, math_dep])
cupti_example = executable('beside_cupti', 'beside_cupti.c', 'cupti.c', 'gpu.c',
  dependencies: [libtimesync_dep, dl_dep, math_dep])
