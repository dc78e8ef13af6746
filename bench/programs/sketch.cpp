// A plant waterer on the Arduino core: virtual calls, String, pins and interrupt handlers.
#include <Arduino.h>
#include <avr/sleep.h>

enum { PUMP = 9, FLOAT_SWITCH = 4, ROUNDS = 4 };

void setup() {
  Serial.begin(1000000);
  pinMode(PUMP, OUTPUT);
  pinMode(FLOAT_SWITCH, INPUT);
  randomSeed(2);
}

static void power_down() {
  Serial.print(F("[exit 0]\n"));
  while (Serial.availableForWrite() < SERIAL_TX_BUFFER_SIZE - 1) continue;
  noInterrupts();
  sleep_enable();
  sleep_cpu();
}

void loop() {
  static unsigned char round;
  long moisture = Serial.available() ? Serial.parseInt() : random(200, 900);
  if (digitalRead(FLOAT_SWITCH)) moisture = analogRead(A0);
  analogWrite(PUMP, map(moisture, 200, 900, 255, 0));

  String line = String("pot ") + round + ": " + String(moisture, HEX) + " raw, ";
  line.replace("pot", "planter");
  line.toUpperCase();
  Serial.print(line);
  Serial.print(moisture / 10.23, 1);
  Serial.print(F(" percent\n"));
  if (++round == ROUNDS) power_down();
}
