'use strict';

exports.nameOf = () => null;
