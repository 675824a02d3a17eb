tool_dependencies += dependency('ncursesw')
