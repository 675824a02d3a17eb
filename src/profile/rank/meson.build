core_sources += files(
  'call_graph.c',
  'classes.c',
  'coordinates.c',
  'counting.c',
  'hierarchy.c',
  'neighbours.c',
  'order.c',
  'ranking.c',
)
