from sparkauc.cli.main import main

raise SystemExit(main())
