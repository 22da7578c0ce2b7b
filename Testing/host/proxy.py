"""PySide6 objects as PythonQt would show them. Whatever PythonQt refuses or ignores raises here."""

import enum
import inspect
import os
from functools import cache

import shiboken6
from PySide6 import QtCore

api_classes = {}
"""Slicer's and CTK's classes from the API file, by name."""
slot_errors = []
"""What connected functions raised. PythonQt only prints these, so tests must look."""
used = set()
"""(Qt class, member) of everything reached through a proxy."""

QT6_ONLY = {"checkStateChanged", "exec"}


class Flag(int):
    """PythonQt's enumerations are plain integers."""

    def __new__(cls, native):
        flag = super().__new__(cls, native.value)
        flag.native = native
        return flag

    def __or__(self, other):
        return Flag(self.native | other.native)


def wrap(value):
    if isinstance(value, enum.Enum):
        return Flag(value)
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    return Proxy(value) if isinstance(value, shiboken6.Object) else value


def unwrap(value):
    if isinstance(value, os.PathLike):
        raise TypeError(f"PythonQt takes paths as str, not {type(value).__name__}")
    if isinstance(value, list | tuple):
        return [unwrap(item) for item in value]
    if isinstance(value, Flag):
        return value.native
    return object.__getattribute__(value, "_native") if isinstance(value, Proxy) else value


def _call(function):
    def call(*arguments):  # PythonQt has no keyword arguments.
        return wrap(function(*map(unwrap, arguments)))

    return call


def _slot(function, argument_count):
    """PythonQt passes as many of a signal's arguments as the function has parameters, defaulted or not."""
    parameters = inspect.signature(function).parameters.values()
    open_ended = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
    positional = sum(parameter.kind <= parameter.POSITIONAL_OR_KEYWORD for parameter in parameters)
    count = argument_count if open_ended else min(argument_count, positional)

    def slot(*arguments):
        try:
            function(*map(wrap, arguments[:count]))
        except Exception as error:
            slot_errors.append(error)

    # PySide6 picks an overloaded signal's variant by the number of parameters.
    return [lambda: slot(), lambda a: slot(a), lambda a, b: slot(a, b)][argument_count]


@cache
def _declared(native_type):
    """The API file's members of a stand-in's class and its bases, and the plain Qt class below them."""
    members = {"properties": {}, "methods": {}, "signals": {}}
    name = native_type.__name__
    while name in api_classes:
        for kind in members:
            members[kind] = api_classes[name][kind] | members[kind]
        name = api_classes[name]["base"]
    return members, next(base for base in native_type.__mro__ if base.__module__.startswith("PySide6"))


def _qt_property(plain, name):
    meta = getattr(plain, "staticMetaObject", None)
    index = meta.indexOfProperty(name) if meta else -1
    return meta.property(index) if index >= 0 else None


@cache
def _qt_signals(plain):
    meta = plain.staticMetaObject
    methods = (meta.method(index) for index in range(meta.methodCount()))
    return {
        bytes(method.methodSignature().data()).decode()
        for method in methods
        if method.methodType() == QtCore.QMetaMethod.MethodType.Signal
    }


class Proxy:
    __slots__ = ("_native",)

    def __init__(self, native):
        object.__setattr__(self, "_native", native)

    def __eq__(self, other):
        return isinstance(other, Proxy) and self._native is other._native

    def __hash__(self):
        return id(self._native)

    def __getattr__(self, name):
        native = self._native
        members, plain = _declared(type(native))
        if name in members["properties"]:
            return wrap(self._emulated(name))
        if name in members["methods"]:
            return self._declared_method(name, members["methods"][name])
        if isinstance(native, QtCore.QObject):
            if name == "name":
                return native.objectName()
            if name == "className":
                return lambda: type(native).__name__
            if name == "connect":
                return self._connect
        if (
            name in QT6_ONLY
            or name.startswith("_")
            or not (hasattr(plain, name) or _qt_property(plain, name))
        ):
            raise AttributeError(f"{type(native).__name__} has no attribute named {name!r}")
        used.add((plain.__name__, name))
        if _qt_property(plain, name) and name != "singleShot":
            return wrap(native.property(name))
        if isinstance(getattr(native, name), QtCore.SignalInstance):
            raise AttributeError(f"Spell out the signature of {name}: PythonQt may pick another overload")
        return _call(getattr(native, name))

    def __setattr__(self, name, value):
        native = self._native
        members, plain = _declared(type(native))
        if name in members["properties"] and members["properties"][name]["writable"]:
            self._emulated(name)
            setattr(native, name, unwrap(value))
            return
        found = None if name in members["properties"] or name == "singleShot" else _qt_property(plain, name)
        if not (found and found.isWritable()):
            raise AttributeError(f"{name!r} is no writable property of {type(native).__name__}")
        expected = {"QString": str, "bool": bool, "int": int}.get(found.typeName(), object)
        if not isinstance(value, expected) or not native.setProperty(name, unwrap(value)):
            raise AttributeError(f"Property {name!r} of type {found.typeName()} does not accept {value!r}")
        used.add((plain.__name__, name))

    def _emulated(self, name):
        if not hasattr(self._native, name):
            raise NotImplementedError(f"Slicer has {type(self._native).__name__}.{name}; the host lacks it")
        return getattr(self._native, name)

    def _declared_method(self, name, signatures):
        counts = {0 if text.startswith("()") else text.split(")")[0].count(",") + 1 for text in signatures}

        def call(*arguments):
            if len(arguments) not in counts:
                raise ValueError(f"Could not find a matching overload of {name}: {signatures}")
            return _call(self._emulated(name))(*arguments)

        return call

    def _connect(self, signature, function):
        members, plain = _declared(type(self._native))
        name, _, types = signature.partition("(")
        count = 0 if types == ")" else types.count(",") + 1
        if f"({types}" in members["signals"].get(name, ()):
            self._emulated(name).connect(_slot(function, count))
        elif signature in _qt_signals(plain) and name not in QT6_ONLY:
            used.add((plain.__name__, name))
            getattr(self._native, name).connect(_slot(function, count))
        else:
            raise ValueError(f"{type(self._native).__name__} has no signal {signature}")
        return True


class ClassProxy:
    """A class or namespace: constructors, static functions, and enumerations without their scope."""

    def __init__(self, native_type):
        self._type = native_type

    def __call__(self, *arguments):
        return _call(self._type)(*arguments)

    def __getattr__(self, name):
        member = getattr(self._type, name)
        if isinstance(member, type):
            raise AttributeError(f"Write {self._type.__name__}.VALUE: Qt 5 has no scope {name}")
        used.add((self._type.__name__, name))
        return Flag(member) if isinstance(member, enum.Enum) else _call(member)
