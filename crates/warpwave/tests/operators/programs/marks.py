import double
from warpwave import roctx
from warpwave.roctx.context_decorators import RoctxProfiler, RoctxRange


@RoctxRange("décorated")
def step(kernel):
    double.launch(kernel, 1000)
    double.synchronize()


double.start()
roctx.nameOsThread("trainer")
roctx.mark("begin")
whole = roctx.rangeStart("whole")
roctx.rangePush("outer")
step(b"before")
roctx.rangePop()
roctx.rangeStop(whole)
roctx.profilerPause(roctx.getThreadId())
step(b"paused")
with RoctxProfiler():
    step(b"resumed")
step(b"paused")
print("done")
