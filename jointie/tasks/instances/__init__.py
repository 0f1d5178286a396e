"""A task made of a rule file and instances with ``gold``: any model's scores, and no Python."""

from jointie.tasks.instances.task import Instances

TASK = Instances()
