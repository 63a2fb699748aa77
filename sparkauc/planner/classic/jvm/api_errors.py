"""The errors that Spark's private APIs can raise in a vendor's build.

Import this module lazily: a Spark Connect client may not have py4j.
"""

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

JVM_API_ERRORS = (
    Py4JError,  # A Java method is missing, or it throws.
    PySparkException,  # PySpark converts some Java exceptions to this class.
    TypeError,  # A Java class is missing, so py4j resolves its name as a package.
    AttributeError,  # A private attribute of PySpark is missing.
    ImportError,  # A module of PySpark, or the Python class of a user-defined type, is missing.
    ValueError,  # A returned value has another format.
)
