estimator_sources = files(
  'allowance.c',
  'burst_interval.c',
  'continuity.c',
  'diagnosis.c',
  'epoch.c',
  'filter/filter.c',
  'filter/oscillator.c',
  'filter/read_path.c',
  'held_bursts.c',
  'host_log.c',
  'knot_maker.c',
  'order.c',
  'pace.c',
  'rate_bounds.c',
  'raw_burst.c',
  'steady.c',
  'step.c',
  'tracker.c',
  'unsteady.c',
)
estimator_deps = [lib_internal_dep, math_dep]
estimator_dep = declare_dependency(dependencies: estimator_deps,
  link_with: static_library('estimator', estimator_sources, dependencies: estimator_deps))
