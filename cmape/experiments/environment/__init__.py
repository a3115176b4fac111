"""The Gymnasium environments. Importing this registers them all, and each is loaded when it is first made."""

import gymnasium

gymnasium.register("cmape/Intent-v0", f"{__name__}.intent:IntentEnv")
gymnasium.register("cmape/ErasureRepair-v0", f"{__name__}.erasure_repair:ErasureRepairEnv")
gymnasium.register("cmape/Navigation-v0", f"{__name__}.navigation:NavigationEnv")
gymnasium.register("cmape/Scheduling-v0", f"{__name__}.scheduling:SchedulingEnv")
