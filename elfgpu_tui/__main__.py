import sys

from elfgpu_tui.cli import main

sys.exit(main())
